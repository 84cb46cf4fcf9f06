"""Real Ollama and llama.cpp servers on loopback, with small models, for tests and benchmarks.

`python scripts/servers.py` installs both from conda-forge and prepares the model, all under
.servers/. The context managers do that too if it is still to be done:

    with llama_server() as model:    # an llmdef.Model; model.api_base ends in /v1
        ...
"""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from llmdef._core.model import Model
from llmdef._litellm.local_weights import folder_for

HOME = (Path(__file__).parent.parent / ".servers").resolve()
# An environment each: side by side, Ollama loads llama.cpp's libraries and crashes.
OLLAMA = HOME / "env-ollama" / "bin" / "ollama"
LLAMA_SERVER = HOME / "env-llama" / "bin" / "llama-server"
PACKAGES = {OLLAMA: "ollama=*=cpu*", LLAMA_SERVER: "llama.cpp=*=cpu*"}
BLOBS = HOME / "ollama" / "blobs"
SMALLEST = "135M"
QUANTISATION = {SMALLEST: "Q8_0", "360M": "Q8_0", "1.7B": "Q4_0"}  # by size of SmolLM2

# One thread, because llama.cpp's threads wait for each other and crawl on a busy machine.
# Ollama's default penalty on repeats keeps a model from copying names out of its input.
MODELFILE = '''FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
PARAMETER repeat_penalty 1
'''


def install():
    for program, package in PACKAGES.items():
        if program.exists():
            continue
        if shutil.which("micromamba") is None:
            raise SystemExit(
                "The real servers are installed with micromamba, which is not on PATH. Install "
                "it (see mamba.readthedocs.io) and run this again."
            )
        channel = ("--override-channels", "-c", "conda-forge")
        _run("micromamba", "create", "-y", "-q", "-p", program.parents[1], *channel, package)


def name_of(size):
    return f"smollm2-{size.lower()}"


def prepare(size=SMALLEST):
    """Ollama converts the weights to GGUF; both servers then run a quantised, faster copy."""
    install()
    gguf = HOME / f"{name_of(size)}.gguf"
    if gguf.exists():
        return gguf
    partial = gguf.with_suffix(".partial")
    with _ollama_process() as (_, environment):

        def create(name, weights):
            (HOME / "Modelfile").write_text(MODELFILE.format(weights=weights))
            _run(OLLAMA, "create", name, "-f", HOME / "Modelfile", env=environment)

        # The hub's cache is made of links, which Ollama will not follow.
        weights = folder_for(f"HuggingFaceTB/SmolLM2-{size}-Instruct")
        copy = shutil.copytree(weights, HOME / "weights", dirs_exist_ok=True)
        before = set(BLOBS.glob("*"))
        create("converted", copy)
        shutil.rmtree(copy)
        blob = max(set(BLOBS.iterdir()) - before, key=lambda path: path.stat().st_size)
        _run(LLAMA_SERVER.with_name("llama-quantize"), blob, partial, QUANTISATION[size])
        create(name_of(size), partial)
        _run(OLLAMA, "rm", "converted", env=environment)
    return partial.rename(gguf)


@contextmanager
def llama_server(*options, size=SMALLEST):
    """A running llama-server. `options` are added to its command line."""
    gguf, port = prepare(size), _free_port()
    address = ("--host", "127.0.0.1", "--port", port)
    command = (LLAMA_SERVER, "-m", gguf, "--jinja", "--offline", *address, *options)
    with _serving(command, f"http://127.0.0.1:{port}/health", os.environ):
        yield Model(f"openai/{name_of(size)}", f"http://127.0.0.1:{port}/v1", "none")


@contextmanager
def ollama(size=SMALLEST):
    """A running Ollama."""
    prepare(size)
    with _ollama_process() as (url, _):
        yield Model(f"ollama_chat/{name_of(size)}", api_base=url)


@contextmanager
def _ollama_process():
    url = f"http://127.0.0.1:{_free_port()}"
    environment = os.environ | {
        "HOME": str(HOME),  # where it writes its key pair
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(HOME / "ollama"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_FLASH_ATTENTION": "0",  # on a CPU it slows the reading of long prompts
    }
    with _serving((OLLAMA, "serve"), f"{url}/api/version", environment):
        yield url, environment


@contextmanager
def _serving(command, health, environment):
    log = HOME / f"{command[0].name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        while not _answers(health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0].name} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def _answers(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(url, timeout=2).close()
    except OSError:
        return False
    return True


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run(*command, env=None):
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


if __name__ == "__main__":
    prepare()

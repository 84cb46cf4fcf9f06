"""Install llmdef outside the checkout, from a wheel and from a git URL, and run the demo there."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command: object) -> str:
            words = list(map(str, command))
            return subprocess.run(
                words, cwd=folder, check=True, stdout=subprocess.PIPE
            ).stdout.decode()

        run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
        (wheel,) = folder.glob("*.whl")
        if "llmdef/py.typed" not in zipfile.ZipFile(wheel).namelist():
            sys.exit("The wheel has no py.typed.")
        shutil.copy(ROOT / "examples" / "demo.py", folder)
        run(sys.executable, "-m", "venv", "env")
        python = folder / "env" / "bin" / "python"
        # The second install finds the first one's dependencies, the `local` extra among them.
        for source in (f"{wheel}[local]", f"git+{ROOT.as_uri()}"):
            run(python, "-m", "pip", "install", "-q", source)
            output = run(python, "demo.py")
            if "Person(name='John Doe', age=30)" not in output:
                sys.exit(f"Installed from {source}, the demo printed:\n{output}")
            run(python.with_name("llmdef"), "review", "--help")
            run(python, "-m", "pip", "uninstall", "-qy", "llmdef")
            print(f"The demo runs from {source}")


if __name__ == "__main__":
    main()

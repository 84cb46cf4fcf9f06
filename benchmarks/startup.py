"""CPU time to import a library and declare one typed function, in a new interpreter."""

import statistics
import subprocess
import sys

from .baml_source import baml_source
from .libraries import PEERS, installed
from .report import Report
from .samples import Person

TIMED = """
import time
start = time.process_time()
{}
print(time.process_time() - start)
"""
PERSON = """
from pydantic import BaseModel
class Person(BaseModel):
    name: str
    age: int
"""
CLIENT = {"base_url": "http://127.0.0.1:9", "model": "none"}
BAML = baml_source(Person.model_json_schema(), "Extract.", CLIENT, False)
PROGRAMS = {
    "llmdef": """
from llmdef import llm_function
@llm_function(model="openai/gpt-4o-mini")
def extract(text: str) -> Person: ...
""",
    "instructor": """
import instructor, openai
client = instructor.from_openai(openai.OpenAI(api_key="none"))
""",
    "pydantic-ai": """
from pydantic_ai import Agent
agent = Agent("openai:gpt-4o-mini", output_type=Person, defer_model_check=True)
""",
    "magentic": """
from magentic import prompt
@prompt("Extract. {text}")
def extract(text: str) -> Person: ...
""",
    "BAML": f"""
from baml_py import BamlRuntime
runtime = BamlRuntime.from_files("baml_src", {{"main.baml": {BAML!r}}}, {{}})
""",
}
LITELLM = "`import litellm` alone, which llmdef pays on its first request"


def run(quick=False):
    names = ["llmdef", *(peer.NAME for peer in PEERS if installed(peer))]
    programs = {name: PERSON + PROGRAMS[name] for name in names}
    programs |= {"pydantic and the model class alone": PERSON, LITELLM: "import litellm"}
    rounds = [
        {name: _milliseconds(program) for name, program in programs.items()}
        for _ in range(1 if quick else 5)
    ]
    times = {name: statistics.median(each[name] for each in rounds) for name in programs}
    report = Report()
    report.table(("Library", "CPU, ms"), [(name, round(time)) for name, time in times.items()])
    report.at_most("Over litellm's import", times["llmdef"] / times[LITELLM], 0.1)
    bars = {name: times[name] for name in names}
    bars["llmdef + litellm"] = times["llmdef"] + times[LITELLM]
    report.panel("Import and decorate, ms", "lower", bars)
    return report


def _milliseconds(program):
    return 1e3 * float(subprocess.check_output([sys.executable, "-c", TIMED.format(program)]))

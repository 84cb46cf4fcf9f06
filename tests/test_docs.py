"""Every Python block in the manual runs, and every link in it leads somewhere.

A page's blocks share one namespace. Lines such as `<!-- reply: ... -->` above a block are what
the model says, in order; `<!-- tool: name {...} -->` is a reply that calls a tool, and
`<!-- likely: 0.6 ... -->` one with that probability. Whatever model a block names, its requests
go through real litellm to a loopback server.
"""

import asyncio
import csv
import inspect
import re
import sys
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from dataclasses import replace
from types import ModuleType

import pytest

import llmdef
from llmdef._litellm.transport import LITELLM
from tests.learn.tickets import tickets
from tests.models import ROOT
from tests.prompt.test_media import PDF, png
from tests.wire import Say

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"((?:<!-- (?:reply|tool|likely): .* -->\n+)*)```python\n((?s:.*?))^```", re.MULTILINE
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def redirect(monkeypatch, model):
    def moved(request):
        body = {**request.body, "model": model.name, "api_base": model.api_base}
        if request.body["model"] != model.name:  # its schema is in another provider's dialect
            body.pop("response_format", None)
        return replace(request, body=body, secrets={"api_key": model.api_key})

    for name in ("send", "asend", "stream", "astream"):
        real = getattr(type(LITELLM), name)
        monkeypatch.setattr(type(LITELLM), name, lambda s, r, real=real: real(s, moved(r)))


def scripted(kind, text):
    first, _, rest = text.partition(" ")
    if kind == "likely":
        return Say(rest, tokens=[(rest, float(first))])
    return Say(tools=[(first, rest)]) if kind == "tool" else text


@each_page
def test_the_examples_run(page, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "receipt.png").write_bytes(png())
    (tmp_path / "contract.pdf").write_bytes(PDF)
    with (tmp_path / "tickets.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "topic"), *tickets(120)])
    monkeypatch.setitem(sys.modules, "manual", module := ModuleType("manual"))
    redirect(monkeypatch, server.model)
    for script, source in BLOCK.findall(page.read_text()):
        for kind, text in re.findall(r"<!-- (\w+): (.*) -->", script):
            server.script(scripted(kind, text))
        code = compile(source, page.name, "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, vars(module))):
            asyncio.run(result)
        assert not server._replies, f"replies are left over after:\n{source}"


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_the_reference_has_every_name_and_option():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert all(hasattr(llmdef, name) for name in dir(llmdef)) and not hasattr(llmdef, "misspelt")
    for name in [*llmdef.__all__, *llmdef.Options.__annotations__]:
        assert re.search(rf"`@?{name}\b", reference), name

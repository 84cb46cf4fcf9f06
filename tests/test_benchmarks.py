"""The benchmarks still run, on tiny inputs and without the peers."""

import json
import os
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from benchmarks.libraries import as_data
from benchmarks.page import PAGE, filled
from benchmarks.parts import PARTS
from benchmarks.tasks import held_out, labelled, tuning
from tests.models import ROOT

NEED_CASES = ("learning", "confidence", "packing")
NEED_A_MODEL = ("accuracy", "unenforced", *NEED_CASES)
NO_SLOTS = dict.fromkeys(labelled.BookRating.model_fields)
CASES = {
    labelled.BANKING: {"Where is card {}?": "card_arrival", "Refund order {}.": "request_refund"},
    labelled.ABSTRACTS: {"We sample {} graphs.": "method", "Errors fell by {}%.": "result"},
    labelled.BOOKS: {"Rate this novel {}": NO_SLOTS | {"object_type": "novel"}},
}


def bench(part, folder):
    command = [sys.executable, "-m", "benchmarks", "--quick", part]
    environment = os.environ | {"LABELLED": str(folder), "REPLIES": str(folder)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def folder(tmp_path):
    for task, cases in CASES.items():
        (tmp_path / task.name).mkdir()
        for split, numbers in {"train": range(5), "test": range(5, 8)}.items():
            rows = [{"input": t.format(n), "output": cases[t]} for n in numbers for t in cases]
            (tmp_path / task.name / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "reply_types.py").write_text("Count = int")
    reply = {"reply": "The answer is 3.", "type": "Count", "expect": 3}
    (tmp_path / "cases.jsonl").write_text(json.dumps(reply))
    return tmp_path


@pytest.mark.parametrize(
    "part", [pytest.param(p, marks=[pytest.mark.servers] * (p in NEED_A_MODEL)) for p in PARTS]
)
def test_a_part_runs_and_leaves_the_page_alone(part, folder):
    before = PAGE.read_bytes()
    printed = bench(part, folder)
    assert f"## {part}" in printed and "| ---" in printed
    assert PAGE.read_bytes() == before


@pytest.mark.parametrize("part", NEED_CASES)
def test_a_part_without_its_data_says_what_it_needs(part):
    assert labelled.MISSING in bench(part, "")


@pytest.mark.parametrize("part", PARTS)
def test_the_page_has_a_place_for_each_part(part):
    page = filled(PAGE.read_text(encoding="utf-8"), part, "old")
    assert filled(page, part, "new") == page.replace("-->\nold\n<!--", "-->\nnew\n<!--")


def test_every_known_answer_is_valid_and_the_held_out_tasks_are_new():
    for task in (*tuning.TASKS, *held_out.TASKS):
        for _, answer in task.cases(10):
            assert as_data(TypeAdapter(task.annotation).validate_python(answer)) == answer
    assert not {t.instruction for t in tuning.TASKS} & {t.instruction for t in held_out.TASKS}

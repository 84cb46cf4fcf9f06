"""Real small models on public labelled sets: learning from cases, confidence, and packing."""

import logging
from importlib.util import find_spec
from typing import NamedTuple

from scripts.servers import SMALLEST, llama_server, name_of

from .learners import classifier, dspy_nearest
from .libraries import Job, Llmdef, as_data
from .report import Report
from .small_model import door, posted, small_model, tokens_used
from .tasks.labelled import BANKING, BOOKS, FOLDER, MISSING, SETS

MODEL, ROWS, ACCURACY = "360M", 100, 0.95
LARGER, PACK = "1.7B", 10
DSPY, LEARNED, STAGED = "DSPy, 8 nearest", "`learn(cases)`", f"`learn(cases, accuracy={ACCURACY})`"


class Row(NamedTuple):
    right: bool
    requests: int
    tokens: int


def run(quick=False):
    if not FOLDER:
        return Report(skipped=MISSING)
    logging.disable(logging.CRITICAL)
    report, count = Report(), 2 if quick else ROWS
    results = {}
    with small_model(SMALLEST if quick else MODEL) as (url, replies):
        for task in SETS:
            test = task.cases("test")[:count]
            for name, answer in _contestants(task, url).items():
                results[task.name, name] = [_row(answer, *case, replies) for case in test]
    report.table(
        ("Set", "Method", f"Right, of {count}", "Tokens a row", "Rows with no request (right)"),
        [(*key, *_cells(rows)) for key, rows in results.items()],
    )
    if find_spec("dspy"):
        _judge(report, results)
    else:
        report.skipped = "DSPy is not installed."
    return report


def _contestants(task, url):
    job, cases = Job(task.annotation, task.instruction, url), task.cases("train")
    plain = Llmdef(job).call
    found = {DSPY: dspy_nearest(job, cases)} if find_spec("dspy") else {}
    found |= {"llmdef, no cases": plain, LEARNED: plain.learn(cases)}
    if task is not BOOKS:
        found[STAGED] = plain.learn(cases, accuracy=ACCURACY)
        found["Classifier alone"] = classifier(cases)
    return found


def _row(answer, text, expected, replies):
    replies.clear()
    try:
        right = as_data(answer(text)) == expected
    except Exception:
        if not replies:  # the set-up failed, not the model
            raise
        right = False
    return Row(right, len(replies), tokens_used(replies))


def _right(rows):
    return sum(row.right for row in rows)


def _tokens(rows):
    return sum(row.tokens for row in rows) / len(rows)


def _free(rows):
    return [row for row in rows if not row.requests]


def _cells(rows):
    free = _free(rows)
    return _right(rows), round(_tokens(rows)), f"{len(free)} ({_right(free)})" if free else 0


def _judge(report, results):
    for task in SETS:
        name, theirs = task.name, results[task.name, DSPY]
        ours = results[name, LEARNED if task is BOOKS else STAGED]
        tokens = _tokens(ours) / _tokens(theirs)
        report.at_most(f"{name}: tokens over DSPy's", tokens, 1 if task is BOOKS else 0.25)
        if task is BOOKS:
            measured = f"{_right(ours)} against {_right(theirs)}"
            report.target(f"{name}: more right than DSPy", measured, _right(ours) > _right(theirs))
        else:
            wrong = (len(ours) - _right(ours)) / max(1, len(theirs) - _right(theirs))
            report.at_most(f"{name}: wrong answers over DSPy's", wrong, 0.5)


def run_confidence(quick=False):
    """Whether logprobs tell right answers from wrong ones well enough to answer early."""
    if not FOLDER:
        return Report(skipped=MISSING)
    from scipy.stats import binomtest, mannwhitneyu

    size, test = SMALLEST if quick else MODEL, BANKING.cases("test")[: 6 if quick else ROWS]
    with (
        llama_server("-t", 1, "-np", 1, "--cache-ram", 0, size=size) as model,
        door(lambda body: posted(f"{model.api_base}/chat/completions", body)) as url,
    ):
        job = Job(BANKING.annotation, BANKING.instruction, url, name_of(size), max_tokens=50)
        function = Llmdef(job).call.with_options(min_confidence=0)
        calls = [(function.run(text), expected) for text, expected in test]
    rated = [(call.confidence, call.value == expected) for call, expected in calls if call.ok]
    right, wrong = ([c for c, ok in rated if ok is side] for side in (True, False))
    pairs = len(right) * len(wrong)
    auroc = f"{mannwhitneyu(right, wrong).statistic / pairs:.2f}" if pairs else "-"

    def bound(threshold):
        kept = [ok for confidence, ok in rated if confidence >= threshold]
        return binomtest(sum(kept), len(kept), alternative="greater").proportion_ci().low

    surest = sorted(rated, key=lambda each: -each[0])[: len(test) // 5]
    best = max(bound(confidence) for confidence, _ in rated)
    report = Report()
    report.table(
        (f"Right, of {len(test)}", "AUROC", f"Right, of the {len(surest)} surest", "Best bound"),
        [(len(right), auroc, sum(ok for _, ok in surest), f"{best:.0%}")],
    )
    return report


def run_packing(quick=False):
    if not FOLDER:
        return Report(skipped=MISSING)
    logging.disable(logging.CRITICAL)
    size, table = SMALLEST if quick else LARGER, []
    texts, expected = zip(*BANKING.cases("test")[: 2 if quick else ROWS], strict=True)
    with small_model(size, max_tokens=500) as (url, replies):
        function = Llmdef(Job(BANKING.annotation, BANKING.instruction, url)).call
        for name, pack in {"One row a request": 1, f"`pack={PACK}`": PACK}.items():
            replies.clear()
            calls = function.map(texts, pack=pack, concurrency=1, progress=False)
            right = sum(c.ok and c.value == e for c, e in zip(calls, expected, strict=True))
            table.append((name, right, len(replies), round(tokens_used(replies) / len(texts))))
    report = Report()
    report.table((f"SmolLM2-{size}", f"Right, of {len(texts)}", "Requests", "Tokens a row"), table)
    return report

"""Whether the accuracy that `learn` certifies holds, on simulated scores and on real messages."""

import random

import numpy as np

from llmdef._learn.certify import Scored, certify
from llmdef.testing import script

from .libraries import Job, Llmdef
from .report import Report
from .tasks.labelled import BANKING, FOLDER, MISSING

ACCURACY, ANSWERS = 0.95, 360
# The chance of an error, by score. Scores are uniform from 0 to 1.
RISKS = {
    "5.1% at every score": lambda score: np.full_like(score, 0.051),
    "Rising from 0 to 20% as the score falls": lambda score: 0.2 * (1 - score),
    "1%, but 40% in the lowest fifth": lambda score: np.where(score < 0.2, 0.4, 0.01),
}


def run(quick=False):
    report, trials = Report(), 20 if quick else 2000
    results = {name: _simulated(risk, trials) for name, risk in RISKS.items()}
    report.table(
        ("True chance of an error", "Trials certified", f"Certified, but under {ACCURACY:.0%}"),
        [(name, *map("{:.1%}".format, shares)) for name, shares in results.items()],
    )
    worst = max(broken for _, broken in results.values())
    report.target("The bound fails in at most 5% of trials", f"{worst:.1%}", worst <= 0.05)
    if FOLDER:
        _split_again(report, 2 if quick else 20)
    else:
        report.skipped = MISSING
    return report


def _simulated(risk, trials):
    rng, certified, broken = np.random.default_rng(0), 0, 0
    for _ in range(trials):
        scores = rng.random(ANSWERS)
        answers = list(map(Scored, scores, risk(scores), rng.random(ANSWERS) >= risk(scores)))
        if passed := certify(answers, ACCURACY):
            certified += 1
            broken += risk(np.linspace(passed.threshold, 1, 10_001)).mean() > 1 - ACCURACY
    return certified / trials, broken / trials


def _split_again(report, splits):
    rows = BANKING.cases("train") + BANKING.cases("test")
    cut, shares, answers = len(rows) * 3 // 5, [], []
    function = Llmdef(Job(BANKING.annotation, BANKING.instruction, url=None)).call
    for seed in range(splits):
        random.Random(seed).shuffle(rows)
        with script(lambda request: rows[0][1]):
            better = function.learn(rows[:cut], accuracy=ACCURACY)
            done = better.evaluate(rows[cut:], concurrency=1, progress=False).rows
        answers.append([row.right for row in done if row.call.stage == "classifier"])
        shares.append(len(answers[-1]) / len(done))
    pooled = [right for split in answers for right in split]
    under = sum(sum(split) < ACCURACY * len(split) for split in answers)
    report.table(
        (f"The classifier stage, over {splits} splits of `{BANKING.name}`", "Measured"),
        [
            ("Splits in which it is certified", sum(map(bool, answers))),
            ("Held-out rows answered, mean", f"{np.mean(shares):.0%}"),
            ("The same, least to most", f"{min(shares):.0%} to {max(shares):.0%}"),
            ("Right, of all those", f"{np.mean(pooled):.1%}" if pooled else "-"),
            (f"Splits with under {ACCURACY:.0%} of them right", under),
        ],
    )

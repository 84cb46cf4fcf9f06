import pickle
import random
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Annotated

import numpy as np
import pytest

from llmdef import BudgetError, Choices, ReviewQueue, UnsureError, llm_function, override
from llmdef._learn.certify import Scored, certify
from llmdef.testing import no_requests, script
from tests.drivers import Sync
from tests.learn.tickets import TOPICS, Topic, asked, evaluate, knowing, say, shown, tickets
from tests.wire import Server

CASES, NEW = tickets(120), tickets(40, seed=1)
STRANGE = [
    "what is the weather in Paris",
    "hello please help again",
    "",
    "你好",
    "refund " + "zq " * 99,
]


@llm_function(model="openai/gpt-4o-mini")
def sort(text: str) -> Topic:
    """Sort the ticket."""


@pytest.fixture(scope="module")
def staged():
    with no_requests():
        return sort.learn(CASES, accuracy=0.95)


def stages(function, *columns, **options):
    with script(lambda request: "login"):
        return [call.stage for call in function.starmap(zip(*columns, strict=True), **options)]


def test_the_classifier_answers_with_no_request_in_every_interface(server, via):
    better = via.function(Topic).learn(CASES, accuracy=0.95)
    text, label = CASES[0]
    call = via.run(better, text)
    assert (call.value, call.stage, call.attempts, call.cost) == (label, "classifier", (), 0)
    assert call.confidence is None and "from the classifier" in str(call)
    assert via.streamed(better, text)[1] == label
    packed = via.collect(lambda: better.map([text] * 3, pack=3))
    assert [each.stage for each in packed] == ["classifier"] * 3 and not server.requests

    server.respond = knowing(NEW)
    report = evaluate(via, better, NEW)
    assert report.accuracy == 1 and len(server.requests) <= 6
    assert re.search(r"classifier +answered \d+, 100.0% right", str(report))


def test_inputs_unlike_any_case_go_to_the_model(staged):
    assert stages(staged, STRANGE) == ["openai/gpt-4o-mini"] * len(STRANGE)


def test_a_table_and_a_summary_say_who_answered(staged):
    with script(lambda request: "login"):
        results = staged.map([CASES[0][0], STRANGE[0]])
        assert list(results.to_pandas()["stage"]) == ["classifier", "openai/gpt-4o-mini"]
    assert "1 by the classifier" in str(results.summary())


def test_printing_shows_each_stage(staged):
    assert re.search(r"classifier +0\.\d+ +\d+% +(\d+) of \1 +9\d\.\d%", str(staged))
    assert re.search(r"gpt-4o-mini +none +\d+% +always answers", str(staged))
    few = sort.learn(CASES[:30], accuracy=0.95)
    more = int(re.search(r"skipped: .* needs about (\d+) more cases", str(few))[1])
    assert stages(few, [CASES[0][0]]) == ["openai/gpt-4o-mini"]
    assert "skipped" not in str(sort.learn(CASES[: 30 + more + 10], accuracy=0.95))


@pytest.mark.parametrize(
    "cases",
    [
        CASES[:1],
        CASES[:3],
        CASES[:20] * 50,
        [(text, "login") for text, _ in CASES],
        [("same", label) for _, label in CASES],
        [(text, random.Random(text).choice(list(TOPICS))) for text, _ in CASES],
    ],
)
def test_what_shows_nothing_is_not_certified(cases):
    better = sort.learn(cases, accuracy=0.95)
    assert "skipped" in str(better) and stages(better, [cases[0][0]]) == ["openai/gpt-4o-mini"]


def test_evaluating_on_the_learned_cases_uses_fits_that_have_not_seen_them():
    text = "parcel courier tracking late hello please"
    better = sort.learn([*tickets(300), (text, "login")], accuracy=0.95)
    with script(lambda request: "billing"):
        assert better.evaluate([(text, "login")]).rows[0].got == "shipping"


def test_a_frequent_input_with_several_labels_goes_to_the_model():
    text = "refund invoice receipt please"
    cases = [*CASES, *[(text, "billing")] * 60, *[(text.title(), "login")] * 40]
    better = sort.learn(cases, accuracy=0.95)
    assert stages(better, [text, CASES[0][0]]) == ["openai/gpt-4o-mini", "classifier"]


def test_it_never_contradicts_a_case_nor_stands_in_for_tools(staged):
    text = "parcel courier tracking late hello please"
    assert stages(sort.learn([*tickets(300), (text, "login")], accuracy=0.95), [text]) != [
        "classifier"
    ]

    def look_up(order: int) -> str:
        """Find an order."""

    tooled = staged.with_options(tools=[look_up])
    assert stages(tooled, [CASES[0][0]]) != ["classifier"] and "tools" in str(tooled)


def test_printing_names_a_label_that_it_never_gets_right():
    cases = [(text, n % 60 == 0) for n, (text, _) in enumerate(tickets(400))]
    assert "never gets true right" in str(Sync().function(bool).learn(cases, accuracy=0.95))


def test_checks_and_corrections_come_first(staged, tmp_path):
    text, label = next(case for case in CASES if case[1] == "billing")
    for error in (ValueError("No."), UnsureError()):
        checked = staged.with_options()

        @checked.check
        def is_login(value, error=error):
            if value != "login":
                raise error

        with script("login") as requests:
            assert checked(text) == "login" and "No." not in str(requests)
    with override(review=(queue := ReviewQueue(tmp_path / "review.db"))):
        queue.resolve(queue.add(staged.run(text), "Wrong.").id, "login")
        assert staged(text) == "login" != label


def test_every_argument_must_be_like_the_cases():
    @llm_function(model="m")
    def is_about(text: str, topic: str = "billing") -> bool: ...

    texts = [text for text, _ in NEW]
    one = is_about.learn([(t, label == "billing") for t, label in CASES], accuracy=0.9)
    assert "classifier" in stages(one, texts)
    assert "classifier" not in stages(one, texts, ["login"] * 40)
    cases = [((t, f"money {n % 2}"), label == "billing") for n, (t, label) in enumerate(CASES)]
    two = is_about.learn(cases, accuracy=0.9)
    assert "classifier" in stages(two, texts, ["money 1"] * 40)
    assert "classifier" not in stages(two, texts, ["money 2"] * 40)


@pytest.mark.parametrize("fixed", [None, {"labels": list(TOPICS)}])
def test_a_label_that_the_cases_could_not_have_had_goes_to_the_model(fixed):
    @llm_function(model="m")
    def pick(text: str, labels: list[str]) -> Annotated[str, Choices("labels")]: ...

    better, text = pick.learn(CASES, accuracy=0.95, fixed=fixed), CASES[0][0]
    labels = [list(TOPICS)[::-1], [*TOPICS, "other"]]
    assert stages(better, [text] * 2, labels) == ["classifier", "m"]


def test_it_works_in_another_process(staged):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(staged, CASES[0][0]).result() == CASES[0][1]
    assert str(pickle.loads(pickle.dumps(staged))) == str(staged)


NUMBERS = [(f"#{n}", n) for n in range(100)]


def unsure_of_every_fifth(seen):
    number = int(asked(seen)[1:])
    return say(number, 0.9 + number / 1e4) if number % 5 else say(-1, 0.4)


def test_an_early_model_answers_above_its_threshold(server, via):
    with Server("anthropic") as strong:
        server.respond, strong.respond = unsure_of_every_fifth, lambda seen: say(0)
        better = via.function(int, model=[server.model, strong.model]).learn(NUMBERS, accuracy=0.95)
        assert len(server.requests) == 100 and not strong.requests
        assert all(shown(seen) and asked(seen) not in shown(seen) for seen in server.requests)
        assert re.search(r"gpt-4o-mini +0.9001 +80% +80 of 80", str(better))
        sure, unsure = via.run(better, "#201"), via.run(better, "#200")
        assert (sure.stage, sure.confidence) == (server.model.name, pytest.approx(0.9201))
        assert (unsure.stage, unsure.value, len(unsure.attempts)) == (strong.model.name, 0, 2)

        server.requests.clear()
        changed = better.with_options(system="Be brief.")
        assert via.run(changed, "#201").stage == strong.model.name and not server.requests
        assert "has not measured" in str(changed)


def test_a_model_that_cannot_be_certified_is_not_asked(server):
    with Server() as strong:
        server.respond, strong.respond = lambda seen: say(1, 0.99), lambda seen: say(5)
        function = Sync().function(int, model=[server.model, strong.model])
        with pytest.raises(BudgetError):
            function.learn(NUMBERS, accuracy=0.95, budget=1e-9)
        assert "at least 51 more" in str(function.learn(NUMBERS[:10], accuracy=0.95))
        assert not server.requests
        better = function.learn(NUMBERS, accuracy=0.95)
        assert "got 1 of 100 right" in str(better)
        assert better("#1") == 5 and len(server.requests) == 100
        assert "logprobs" not in strong.requests[0].body
        lenient = function.learn(NUMBERS, accuracy=0.95, match=lambda got, expected: True)
        assert lenient("#1") == 1


@pytest.mark.parametrize("is_good", [True, False])
def test_a_model_without_logprobs_answers_all_or_nothing(server, is_good):
    with Server("ollama") as local:
        local.respond = knowing(NUMBERS) if is_good else unsure_of_every_fifth
        server.respond = knowing(NUMBERS)
        function = Sync().function(int, model=[local.model, server.model])
        better = function.learn(NUMBERS, accuracy=0.95)
        assert better.run("#1").stage == (local if is_good else server).model.name


RISKS = {
    "just short everywhere": lambda score: 0.051 + 0 * score,
    "rising": lambda score: 0.2 * (1 - score),
    "a cliff": lambda score: np.where(score > 0.4, 0.01, 0.5),
    "worst where surest": lambda score: 0.08 * score + 0.011,
}


@pytest.mark.parametrize("shape", RISKS)
@pytest.mark.parametrize(("ties", "is_calibrated"), [(False, True), (True, True), (False, False)])
def test_the_bound_holds_in_simulation(shape, ties, is_calibrated):
    rng, risk, trials = np.random.default_rng(0), RISKS[shape], 300
    population = np.linspace(0, 1, 10_001).round(1 if ties else 9)
    certified = broken = 0
    for _ in range(trials):
        scores = rng.choice(population, 360)
        suggested = risk(scores) if is_calibrated else 0 * scores
        answers = list(map(Scored, scores, suggested, rng.random(360) >= risk(scores)))
        if passed := certify(answers, 0.95):
            certified += 1
            broken += risk(population[population >= passed.threshold]).mean() > 0.05
    assert broken <= 0.07 * trials
    assert certified > 0.7 * trials or not (shape == "a cliff" and is_calibrated)


def test_a_learned_classifier_holds_its_accuracy_on_new_inputs():
    """Neighbouring topics share words, and one label in fifty is wrong."""
    words = [f"w{n}x{n * 7}" for n in range(20)]
    topics = {label: " ".join(words[6 * n : 6 * n + 9]) for n, label in enumerate(TOPICS)}
    shares = []
    for seed in range(4):
        rng = random.Random(seed)
        rows = [
            (text, rng.choice(list(TOPICS)) if rng.random() < 0.02 else label)
            for text, label in tickets(700, seed, topics)
        ]
        better = sort.learn(rows[:300], accuracy=0.93)
        with script(lambda request: "login"):
            report = better.evaluate(rows[300:], concurrency=1)
        right = [row.right for row in report.rows if row.call.stage == "classifier"]
        assert sum(right) >= 0.93 * len(right)
        shares.append(len(right) / 400)
    assert np.mean(shares) > 0.7

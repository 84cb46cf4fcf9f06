"""What an evaluation found, and how two evaluations of the same cases differ."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

from .._core.call import Call
from .._core.errors import ConfigError
from .._core.spending import Effort, Spending
from .._schema.shape import Shape
from .._schema.target import Target
from . import display
from .differences import ABSENT, Difference, differences, fields, items_of, labels_of

ERROR = "(error)"


@dataclass(frozen=True, slots=True, repr=False)
class Verdict:
    """One answer to one case."""

    index: Any
    """The case's label in a pandas frame, or else its position."""
    repeat: int
    arguments: dict[str, Any]
    expected: Any
    call: Call[Any]
    right: bool
    differences: tuple[Difference, ...]

    @property
    def got(self) -> Any:
        """None after an error."""
        return None if self.call.error else self.call.value

    def __repr__(self) -> str:
        return display.verdict(self.index, self.arguments, self.call, self.right, self.differences)


class Latency(NamedTuple):
    median: float
    p95: float


@dataclass(repr=False, eq=False)
class Report:
    """Tokens, cost and latency are what the answers took to make, even those that were cached."""

    function: str
    rows: list[Verdict]
    cases: int
    fields: dict[str, float] = field(default_factory=dict)
    """The accuracy of each field of a record."""
    confusion: dict[Any, dict[Any, int]] = field(default_factory=dict)
    """For labels: how often each expected one got each answer, or "(error)"."""
    precision: float | None = None
    recall: float | None = None
    """Both are over the items of all the lists in the answers, in any order."""
    _names: Sequence[bytes] = ()

    @classmethod
    def of(
        cls, function: str, rows: list[Verdict], targets: list[Target], names: list[bytes]
    ) -> Report:
        report = cls(function, rows, len(names), _names=names)
        report._add_fields([target.shape for target in targets])
        if all(map(labels_of, set(targets))):
            report._add_confusion()
        return report

    def _add_fields(self, shapes: list[Shape]) -> None:
        seen, right, items = Counter[str](), Counter[str](), Counter[str]()
        for row, shape in zip(self.rows, cycle(shapes)):
            got = ABSENT if row.call.error else row.got
            for path, wanted, found in fields(row.expected, got, shape):
                seen[path] += 1
                right[path] += not any(True for _ in differences(wanted, found))
                one, other = items_of(wanted), items_of(found)
                items.update(wanted=one.total(), found=other.total(), both=(one & other).total())
        self.fields = {path: right[path] / seen[path] for path in seen if path}
        self.precision = items["both"] / items["found"] if items["found"] else None
        self.recall = items["both"] / items["wanted"] if items["wanted"] else None

    def _add_confusion(self) -> None:
        counts = Counter((r.expected, ERROR if r.call.error else r.got) for r in self.rows)
        expected = sorted({label for label, _ in counts}, key=display.label)
        others = sorted({label for _, label in counts} - {*expected}, key=display.label)
        for label in expected:
            self.confusion[label] = {got: counts[label, got] for got in expected + others}

    @property
    def calls(self) -> list[Call[Any]]:
        return [row.call for row in self.rows]

    @property
    def wrong(self) -> list[Verdict]:
        """The errors are among them."""
        return [row for row in self.rows if not row.right]

    @property
    def errors(self) -> list[Verdict]:
        return [row for row in self.rows if row.call.error]

    @property
    def right(self) -> int:
        return sum(row.right for row in self.rows)

    @property
    def accuracy(self) -> float:
        return self.right / len(self.rows)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. Repeats do not narrow it, as they are no new cases."""
        from scipy.stats import binomtest

        right = self.right * self.cases / len(self.rows)
        low = binomtest(math.floor(right), self.cases).proportion_ci(method="wilson").low
        high = binomtest(math.ceil(right), self.cases).proportion_ci(method="wilson").high
        return float(low), float(high)

    @property
    def cached(self) -> int:
        return sum(row.call.cached for row in self.rows)

    @property
    def paid(self) -> float | None:
        """Dollars that this run itself spent."""
        return sum((Spending(cost=call.cost) for call in self.calls), Spending()).cost

    def _efforts(self) -> list[Effort] | None:
        """None if a cached answer came without a record of what it took."""
        efforts = []
        for call in self.calls:
            if call._recalled is None:
                return None
            efforts.append(Effort.of(call.attempts, call._nested) + call._recalled)
        return efforts

    def _spending(self) -> Spending | None:
        efforts = self._efforts()
        return sum((effort.spending for effort in efforts), Spending()) if efforts else None

    @property
    def tokens(self) -> int | None:
        return spending.usage.total_tokens if (spending := self._spending()) else None

    @property
    def cost(self) -> float | None:
        return spending.cost if (spending := self._spending()) else None

    @property
    def cost_per_right(self) -> float | None:
        cost = self.cost
        return cost / self.right if cost is not None and self.right else None

    @property
    def latency(self) -> Latency | None:
        """Seconds from a row's first request to the end of its last."""
        if not (seconds := sorted(effort.seconds for effort in self._efforts() or ())):
            return None
        return Latency(*(seconds[math.ceil(len(seconds) * share) - 1] for share in (0.5, 0.95)))

    def compare(self, other: Report) -> Comparison:
        """This report against `other`, case by case. Raises ConfigError if their cases differ."""
        from scipy.stats import binomtest

        if not isinstance(other, Report) or sorted(self._names) != sorted(other._names):
            raise ConfigError("compare takes another report on the same cases.")
        gained, lost = [], []
        for at, twin in sorted(zip(self._order(), other._order(), strict=True)):
            ours, theirs = self.rows[at :: self.cases], other.rows[twin :: other.cases]
            change = _share_right(ours) - _share_right(theirs)
            if change > 0:
                gained.append(next(row for row in ours if row.right))
            elif change < 0:
                lost.append(next(row for row in ours if not row.right))
        changed = len(gained) + len(lost)
        return Comparison(
            gained,
            lost,
            float(binomtest(len(gained), changed).pvalue) if changed else 1.0,
            self.accuracy - other.accuracy,
            _change(self, self.cost, other, other.cost),
            _change(self, self.tokens, other, other.tokens),
        )

    def _order(self) -> list[int]:
        return sorted(range(self.cases), key=self._names.__getitem__)

    def _table(self) -> list[list[str]]:
        count, (low, high), repeats = len(self.rows), self.interval, len(self.rows) // self.cases
        of = f"{self.right:,} of {count:,}" + f" ({self.cases:,} cases x {repeats})" * (repeats > 1)
        table = [["accuracy", f"{self.accuracy:.1%}, {of}; 95% interval {low:.1%} to {high:.1%}"]]
        weakest = sorted(self.fields, key=self.fields.__getitem__)[: display.SHOWN_FIELDS]
        table += [[f"  {path}", f"{self.fields[path]:.1%}"] for path in weakest]
        for name, share in {"precision": self.precision, "recall": self.recall}.items():
            table += [] if share is None else [[name, f"{share:.1%}"]]
        if kinds := Counter(type(row.call.error).__name__ for row in self.errors):
            table.append(["errors", ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common())])
        stages = Counter(call.stage for call in self.calls if call.stage)
        for stage, answered in stages.items() if len(stages) > 1 or "classifier" in stages else ():
            right = sum(row.right for row in self.rows if row.call.stage == stage)
            table.append([stage, f"answered {answered:,}, {right / answered:.1%} right"])
        return table + self._spending_table()

    def _spending_table(self) -> list[list[str]]:
        tokens, latency, each = self.tokens, self.latency, self.cost_per_right
        cached = f"{self.cached:,} rows; this run paid {display.dollars(self.paid)}"
        if tokens is None or latency is None:
            return [["cached", f"{cached}. Their tokens, cost and latency were not recorded."]]
        a_right_one = "" if each is None else f", {display.dollars(each)} a right answer"
        return [
            ["tokens", f"{tokens:,}, {tokens / len(self.rows):,.0f} a row"],
            ["cost", display.dollars(self.cost) + a_right_one],
            ["latency", f"median {latency.median:.3f} s, p95 {latency.p95:.3f} s"],
            *[["cached", f"{cached}. The figures above are from when they were made."]]
            * bool(self.cached),
        ]

    def __repr__(self) -> str:
        table = self._table() + display.confusions(self.confusion)
        return display.text(self.function, table, {"wrong": self.wrong})

    def _repr_html_(self) -> str:
        return display.html(self.function, self._table(), {"wrong": self.wrong}, self.confusion)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Changes are this report's figure less the other's, for one pass over the cases."""

    gained: list[Verdict]
    lost: list[Verdict]
    p_value: float
    """McNemar's exact test, two-sided."""
    accuracy_change: float
    cost_change: float | None
    token_change: float | None

    def _shown(self) -> tuple[str, list[list[str]], dict[str, Sequence[object]]]:
        cost, tokens = self.cost_change, self.token_change
        table = [
            ["accuracy", f"{self.accuracy_change * 100:+.1f} points, p = {self.p_value:.3g}"],
            ["tokens", "unknown" if tokens is None else f"{tokens:+,.0f}"],
            ["cost", "unknown" if cost is None else "+-"[cost < 0] + display.dollars(abs(cost))],
        ]
        heading = f"{len(self.gained):,} gained, {len(self.lost):,} lost"
        return heading, table, {"lost": self.lost}

    def __repr__(self) -> str:
        return display.text(*self._shown())

    def _repr_html_(self) -> str:
        return display.html(*self._shown(), {})


def _share_right(rows: list[Verdict]) -> float:
    return sum(row.right for row in rows) / len(rows)


def _change(one: Report, ours: float | None, other: Report, theirs: float | None) -> float | None:
    if ours is None or theirs is None:
        return None
    return ours * one.cases / len(one.rows) - theirs * other.cases / len(other.rows)

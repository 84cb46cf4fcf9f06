"""What a run has done and what it took."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.records import Usage


@dataclass(repr=False)
class Summary:
    total: int | None = None
    """The rows of the input, once that is known."""
    done: int = 0
    """Rows with a value, cached ones and fallbacks among them."""
    cached: int = 0
    fallbacks: int = 0
    failed: dict[str, int] = field(default_factory=dict)
    """Rows without a value, by cause, such as "RefusalError" or "ProviderError (outage)"."""
    usage: Usage = field(default_factory=Usage)
    cost: float | None = 0.0
    """Dollars; None if a price is unknown."""
    seconds: float = 0.0
    finished: bool = False
    """Whether every row of the input has its outcome."""
    stopped: str | None = None
    """What ended the run early."""
    classified: int = 0
    """Rows that the classifier answered."""

    def __repr__(self) -> str:
        of = "" if self.total is None else f" of {self.total:,}"
        fallbacks = f", {self.fallbacks:,} by fallback" * bool(self.fallbacks)
        classified = f", {self.classified:,} by the classifier" * bool(self.classified)
        price = "cost unknown" if self.cost is None else f"${self.cost:,.6f}"
        lines = [
            f"{self.done:,}{of} rows done ({self.cached:,} cached{classified}{fallbacks}), "
            f"{sum(self.failed.values()):,} failed",
            *(f"  {count:,} {cause}" for cause, count in self.failed.items()),
            f"{self.usage.input_tokens:,} tokens in, {self.usage.output_tokens:,} out, {price}, "
            f"{self.seconds:,.1f} s",
        ]
        if not self.finished:
            lines.append(f"Stopped by {self.stopped}" if self.stopped else "Not finished")
        return "\n".join(lines)

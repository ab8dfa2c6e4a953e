"""What the benchmark finds, and its two forms: a table and JSON."""

import statistics
from dataclasses import dataclass
from typing import Optional, Sequence


@dataclass
class Figure:
    label: str
    unit: str
    samples: Sequence[float]
    at_most: Optional[float] = None
    at_least: Optional[float] = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def is_met(self) -> Optional[bool]:
        if self.at_most is not None:
            return self.median <= self.at_most
        if self.at_least is not None:
            return self.median >= self.at_least
        return None

    def show(self, value: float) -> str:
        if self.unit == "x" and value < 10:
            return f"{value:.4f}"
        return f"{value:,.{0 if value >= 1000 else 2}f}"

    def line(self) -> str:
        low, high = self.show(min(self.samples)), self.show(max(self.samples))
        spread = f"({low} to {high}, n={len(self.samples)})"
        target = ""
        for sign, limit in (("<=", self.at_most), (">=", self.at_least)):
            if limit is not None:
                verdict = "met" if self.is_met else "MISSED"
                target = f"{sign} {self.show(limit)}: {verdict}"
        value = f"{self.show(self.median):>10} {self.unit:<4}"
        return f"  {self.label:<50}{value} {spread:<29} {target}".rstrip()

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"median": self.median, "met": self.is_met}


def ratios(ours: Sequence[float], base: Sequence[float]) -> list[float]:
    """Each run against the baseline's run of the same round."""
    return [mine / theirs for mine, theirs in zip(ours, base)]


def against(ours: Sequence[float], base: Sequence[float]) -> list[float]:
    """Each run against the baseline's median."""
    return [mine / statistics.median(base) for mine in ours]

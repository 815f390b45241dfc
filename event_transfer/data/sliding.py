"""Sliding training: the chance that a static sample gives way to its paired recording."""

from dataclasses import dataclass
from typing import Literal

Schedule = Literal["cubic", "switch", "never"]


@dataclass(frozen=True)
class Sliding:
    """With r the share of the run that is done:

    `cubic` is `min(1, (r / end)^3)`, `switch` goes from 0 to 1 at half time, and `never` is 0.
    """

    schedule: Schedule = "cubic"
    end: float = 1.0

    def probability(self, done: float) -> float:
        if self.schedule == "cubic":
            return min(1.0, (done / self.end) ** 3)
        return float(self.schedule == "switch" and done >= 0.5)

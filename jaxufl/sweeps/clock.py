"""The clock that stops a repeat whose work takes longer than was estimated."""

import dataclasses
import time

# Of the budget. The rest is for work that cannot be interrupted, and for the model, the rows' answers and the report.
_SHARE = 0.85


@dataclasses.dataclass
class Clock:
    """Without a budget it never runs out.

    Attributes:
        has_result: until the repeat has one, it goes on whatever the time.
    """

    budget: float | None
    began: float = dataclasses.field(default_factory=time.monotonic)
    has_result: bool = False

    def is_late(self) -> bool:
        return self.has_result and self.budget is not None and time.monotonic() - self.began > _SHARE * self.budget

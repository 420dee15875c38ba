"""The range over which one reward is searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

type Scale = Literal["log", "linear"]


@dataclass(frozen=True)
class Range:
    """Bounds, and the scale on which values between them are sampled. Equal bounds fix the reward."""

    low: float
    high: float
    requested_scale: Scale | None = None

    @property
    def has_one_sign(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def scale(self) -> Scale:
        return self.requested_scale or ("log" if self.has_one_sign else "linear")

    def widen(self, values: Sequence[float], margin: float) -> Range:
        """Return a range that also holds `values`. A bound that moves goes past them by the factor `margin`."""
        low = self.low
        high = self.high
        for value in values:
            if value < self.low:
                low = min(low, value / margin, value * margin)
            elif value > self.high:
                high = max(high, value / margin, value * margin)
        return Range(low, high, self.requested_scale if self.requested_scale == "linear" else None)

"""How a node keeps its own time on the air within a duty cycle and a daily allowance."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sensimnet.core.arrays import IntArray
from sensimnet.core.compiled import subroutine

_BINS = 24  # The most into which a window is cut.


class Window(BaseModel):
    """A node may be on the air for `allowance_us` in any `bins` consecutive bins of rounds."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    bin_rounds: Annotated[int, Field(ge=1, le=2**31)]
    bins: Annotated[int, Field(ge=1, le=_BINS + 1)]
    allowance_us: Annotated[int, Field(ge=0, le=10**11)]


class AirLimit(BaseModel):
    """The limiter that a node runs, in the simulator, in `apply` and in the exported C.

    For each window the node keeps a ring of counters, one for each bin. Every `bin_rounds` rounds,
    counted from its start, it moves on to the next counter and clears it. It may send in a round
    only if, in every window, the counters' sum plus the cost of its largest frame is at most the
    allowance; a batched frame, whose size is known, needs room only for itself. After sending,
    the node adds the real frame's cost to each window's present counter.

    A ring covers its hour or day and one bin more, so the limit holds in any such span, wherever
    it starts. All is in whole numbers, and a ring takes at most 25 of them. A node that stays
    under about 92% of the limit in every span is never held back.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    windows: tuple[Window, ...]
    frame_us: tuple[Annotated[int, Field(ge=0, le=10**11)], ...]
    """What a frame costs, by the bytes of its payload, from 0 up."""

    @classmethod
    def of(
        cls, allowance_s: Mapping[float, float], period_s: float, frame_us: Sequence[int]
    ) -> "AirLimit":
        """Return the limiter that allows so many seconds in each span of so many seconds.

        >>> AirLimit.of({3600: 36}, period_s=30, frame_us=[]).windows
        (Window(bin_rounds=5, bins=25, allowance_us=36000000),)
        """
        windows = []
        for span_s, seconds in allowance_s.items():
            rounds = math.ceil(span_s / period_s)
            bin_rounds = min(math.ceil(rounds / _BINS), 2**31)
            bins = min(math.ceil(rounds / bin_rounds), _BINS) + 1
            windows.append(
                Window(bin_rounds=bin_rounds, bins=bins, allowance_us=round(seconds * 1e6))
            )
        return cls(windows=tuple(windows), frame_us=tuple(frame_us))

    def binding(self, size_bytes: int, every: Sequence[int], attempts: int) -> "AirLimit | None":
        """Return the limiter for frames of up to this size, or None if it never holds one back.

        The node's sensors read once in `every` rounds, and a frame is charged for its `attempts`.
        """
        frame_us = tuple(attempts * each for each in self.frame_us[: size_bytes + 1])
        for window in self.windows:
            rounds = window.bins * window.bin_rounds
            frames = min(sum(math.ceil(rounds / each) for each in every), rounds)
            if frames * frame_us[-1] > window.allowance_us:
                return AirLimit(windows=self.windows, frame_us=frame_us)
        return None


class Meter(NamedTuple):
    """A limiter at work, as arrays that a compiled kernel can use."""

    frame_us: IntArray
    windows: IntArray  # A row for each: rounds in a bin, bins, what is left of the allowance.
    clocks: IntArray  # A row for each: the present bin, and the rounds that it has had.
    used_us: IntArray  # A row for each, and a column for each bin.
    held: IntArray  # One number: the rounds in which the node was not allowed to send.

    @classmethod
    def start(cls, limit: AirLimit | None) -> "Meter":
        """Return the meter of a node that has sent nothing yet. With no limit it allows all."""
        rows = [list(window.model_dump().values()) for window in limit.windows] if limit else []
        return cls(
            np.array(limit.frame_us if limit else [0], dtype=np.int64),
            np.array(rows, dtype=np.int64).reshape(-1, 3),
            np.zeros((len(rows), 2), dtype=np.int64),
            np.zeros((len(rows), _BINS + 1), dtype=np.int64),
            np.zeros(1, dtype=np.int64),
        )


@subroutine
def begin_round(meter: Meter) -> bool:
    """Move on by one round, and tell whether the node may send its largest frame in it."""
    next_round(meter)
    return has_room(meter, len(meter.frame_us))


@subroutine
def next_round(meter: Meter) -> None:
    """Move on by one round."""
    for row in range(len(meter.windows)):
        if meter.clocks[row, 1] == meter.windows[row, 0]:
            oldest = (meter.clocks[row, 0] + 1) % meter.windows[row, 1]
            meter.windows[row, 2] += meter.used_us[row, oldest]
            meter.clocks[row, 0] = oldest
            meter.clocks[row, 1] = meter.used_us[row, oldest] = 0
        meter.clocks[row, 1] += 1


@subroutine
def has_room(meter: Meter, size_bytes: int) -> bool:
    """Tell whether a frame fits in every window now. If not, the round counts as held back."""
    cost_us = _cost_us(meter, size_bytes)
    for row in range(len(meter.windows)):
        if cost_us > meter.windows[row, 2]:
            meter.held[0] += 1
            return False
    return True


@subroutine
def _cost_us(meter: Meter, size_bytes: int) -> int:
    return int(meter.frame_us[min(size_bytes, len(meter.frame_us) - 1)])


@subroutine
def charge(meter: Meter, size_bytes: int) -> None:
    """Count a frame that the node has sent in this round."""
    cost_us = _cost_us(meter, size_bytes)
    for row in range(len(meter.windows)):
        meter.windows[row, 2] -= cost_us
        meter.used_us[row, meter.clocks[row, 0]] += cost_us

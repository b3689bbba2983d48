"""Our live rules. Each keeps a smoothed level, and they differ in when they send it."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from sensimnet.core.air_limit import Meter, begin_round, charge
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.compiled import compiled
from sensimnet.core.sending import (
    MOST_ROUNDS,
    Exchange,
    Message,
    Messages,
    ReceiverStep,
    Rule,
    SenderStep,
    Wiring,
)

Smoothing = Annotated[float, Field(gt=0, le=1)]
Threshold = Annotated[float, Field(ge=0)]


class LevelRule(Rule):
    """A rule whose message is one value. The estimator decides what a silence means."""

    def exchange(self) -> type[Exchange]:
        return LevelExchange

    def sender(self) -> SenderStep:
        """Return a step that runs the kernel as plain Python. It keeps its own heartbeat."""
        node, fresh = LevelExchange([0], [self], [Wiring()]), np.zeros(1, dtype=np.bool_)

        def step(round_index: int, reading: float, must: bool = False) -> Message | None:
            values = np.array([[reading if math.isfinite(reading) else math.nan]])
            _decide(*node.arguments(Messages(round_index, values, fresh, {}, {}, {})))
            return None if math.isnan(values.item()) else (values.item(),)

        return step

    def receiver(self) -> ReceiverStep:
        return lambda round_index, message: math.nan if message is None else message[0]


class Replicas(LevelRule):
    """Take the same number of readings in every round, and send them all."""

    kind = "replicas"
    smoothing: ClassVar[float] = 1.0
    threshold: ClassVar[None] = None

    every: Literal[1] = 1

    @property
    def timed(self) -> bool:
        return False

    @property
    def fixed(self) -> bool:
        return True

    @property
    def one_frame(self) -> bool:
        return False

    def sentence(self, period_s: float, unit: str | None = None) -> str:
        return self._says(period_s, "sends each reading")

    def slower(self, factor: float) -> Rule:
        if factor <= 1 or not self.replicas:
            return self
        return Periodic(replicas=self.replicas).slower(factor)


class Periodic(LevelRule):
    """Read once in so many rounds, and send the readings or their smoothed level.

    >>> step = Periodic(smoothing=0.5).sender()
    >>> step(0, 4.0), step(1, 8.0)
    ((4.0,), (6.0,))
    """

    kind = "periodic"
    threshold: ClassVar[None] = None

    smoothing: Smoothing = 1.0
    """The share of the way that its level moves towards the mean of each round's readings."""

    @property
    def fixed(self) -> bool:
        return True

    @property
    def one_frame(self) -> bool:
        return self.smoothing < 1

    @property
    def level_smoothing(self) -> float:
        return self.smoothing

    def sentence(self, period_s: float, unit: str | None = None) -> str:
        what = f"its level (smoothing {self.smoothing:.3g})" if self.one_frame else "each reading"
        return self._says(period_s, f"sends {what}")

    def slower(self, factor: float) -> Rule:
        every = max(math.ceil(min(self.every * factor - 1e-9, MOST_ROUNDS)), 1)
        return self.model_copy(update={"every": every, "phase": self.phase % every})


class OnChange(LevelRule):
    """Send the first level, and then any that is more than `threshold` from the last one sent.

    It also sends at the first reading that is `heartbeat` rounds or more after its last frame.
    While its node may not send, the level goes on following the readings.
    """

    kind = "on-change"

    smoothing: Smoothing = 1.0
    """The share of the way that its level moves towards the mean of each round's readings."""
    threshold: Threshold = 0.0
    """The change in the level that is worth a frame."""

    @property
    def deadband(self) -> float:
        return self.threshold

    @property
    def level_smoothing(self) -> float:
        return self.smoothing

    def sentence(self, period_s: float, unit: str | None = None) -> str:
        what = f"its level (smoothing {self.smoothing:.3g})" if self.smoothing < 1 else "its value"
        change = f"{self.threshold:.3g} {unit or ''}".rstrip()
        return self._says(period_s, f"sends {what} when it is over {change} from the last one sent")

    def slower(self, factor: float) -> Rule:
        return self.model_copy(update={"threshold": self.threshold * factor})


class LevelExchange(Exchange):
    """The level rules of one node."""

    def __init__(self, sensors: list[int], rules: list[Rule], wiring: list[Wiring]) -> None:
        super().__init__(sensors, rules, wiring)
        # A threshold below 0 makes every level a change.
        self._settings = np.array(
            [
                (
                    rule.level_smoothing,
                    -1.0 if rule.deadband is None else rule.deadband,
                    rule.heartbeat or math.inf,
                )
                for rule in rules
            ]
        )
        self._state = np.full((len(rules), 3), np.nan)

    @cached_property
    def lengths(self) -> IntArray:
        """The bytes of a frame with 0, 1, 2... of the node's values, as the exported C packs it.

        A frame with only some of them says which, by a bit for each sensor.
        """
        node = self.wiring[0]
        count = len(self.sensors)
        lengths: IntArray = node.check_bytes + np.arange(count + 1) * node.value_bytes
        lengths[1:-1] += math.ceil(count / 8)
        return lengths

    def longest_frame_bytes(self) -> int:
        return int(self.lengths.max()) if self.wiring[0].packed else self.size_bytes[0]

    def arguments(self, messages: Messages) -> tuple[Any, ...]:
        """Return what the kernel is called with."""
        first_round, values, fresh, *_ = messages
        own = np.array(self.sensors), self._settings, self._state, self.meter, self.lengths
        return values, int(first_round), fresh, *own

    def send(self, messages: Messages) -> None:
        if self.limit or any(rule.one_frame for rule in self.rules):  # Else every reading is sent.
            compiled(_decide)(*self.arguments(messages))


def _decide(
    values: FloatArray,
    first_round: int,
    fresh: BoolArray,
    sensors: IntArray,
    settings: FloatArray,
    state: FloatArray,
    meter: Meter,
    lengths: IntArray,
) -> None:
    """Overwrite each mean reading of one node's sensors with the level that is sent, or with NaN.

    Each sensor has a row of `settings` (smoothing, threshold, heartbeat) and a row of `state` (its
    level, the last level sent, and the round of that), which is NaN until there is one.
    """
    limited = len(meter.windows) > 0
    for offset in range(values.shape[1]):
        now = first_round + offset
        sent = 0
        may_send = begin_round(meter) if limited else True
        for row in range(len(sensors)):
            if fresh[offset]:
                state[row, 0] = state[row, 1] = math.nan
            mean = values[sensors[row], offset]
            level = state[row, 0]
            if math.isnan(mean):
                continue
            # Adding a whole step to the last level would not give exactly the reading.
            if math.isnan(level) or settings[row, 0] == 1:
                level = mean
            else:
                level += settings[row, 0] * (mean - level)
            state[row, 0] = level
            quiet = abs(level - state[row, 1]) <= settings[row, 1]
            if may_send and (not quiet or now - state[row, 2] >= settings[row, 2]):
                state[row, 1], state[row, 2] = level, now
                values[sensors[row], offset] = level
                sent += 1
            else:
                values[sensors[row], offset] = math.nan
        if limited and sent:
            charge(meter, lengths[sent])

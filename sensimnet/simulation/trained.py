"""What a run also measures where another model than the line answers."""

from typing import Any

from sensimnet.core.alarm import AlarmCounts
from sensimnet.core.estimator import Fused
from sensimnet.core.moments import Moments
from sensimnet.simulation.engine import Arrivals
from sensimnet.simulation.running import RunningPlan
from sensimnet.simulation.score import Score
from sensimnet.simulation.sensing import Block


class TrainedScore:
    """The error of the linear answer to the same frames, and an alarm's two kinds of error."""

    def __init__(self, rounds: int, moments: Moments) -> None:
        self._linear, self._alarms = Score(rounds, moments), AlarmCounts()

    def add(self, block: Block, running: RunningPlan, arrivals: Arrivals, fused: Fused) -> None:
        """Score consecutive rounds, which the model has answered."""
        linear = running.line.fuse(block, arrivals) if running.line else fused
        self._linear.add(block, running.estimator.model, linear, live=0)
        if (cut := running.plan.cut) is not None:
            self._alarms.add(block.truth[0], fused.answers[0], cut)

    def fields(self) -> dict[str, Any]:
        """Return them as an outcome's, less the figures that only a line has."""
        return {
            "linear_mse": self._linear.mse,
            "miss_rate": self._alarms.miss_rate,
            "false_alarm_rate": self._alarms.false_alarm_rate,
            "alarm_curve": self._alarms.curve,
            "noise_mse": None,
            "sensor_mse": None,
        }

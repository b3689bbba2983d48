"""The policy that gives each sensor the threshold that it is worth."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

from sensimnet.allocation.timed.allowance import Allowance
from sensimnet.allocation.timed.options import Option, Options
from sensimnet.allocation.timed.planner import TimedPlanner
from sensimnet.allocation.timed.replay import Sent
from sensimnet.allocation.timed.thresholds import fitted, frontier, reading_rates


class OnChangePlanner(TimedPlanner):
    """Chooses the sensors, and each one's readings, smoothing, threshold and heartbeat."""

    def _candidates(self, allowance: Allowance) -> Iterator[Sent]:
        def scaled(options: list[Option], scale: float) -> Sent:
            moved = [each._replace(threshold=(each.threshold or 0) * scale) for each in options]
            return self._replay.send([each.rule() for each in moved])

        def arrange(options: list[Option]) -> Sent:
            return fitted(partial(scaled, options), allowance, 0.5, 2)

        noise, by_sensor = allowance.problem.network.noise, []
        for sensor, usable in enumerate(allowance.usable):
            # Rounded, so that loads which lose about as much share their frontiers.
            link = round(noise.delivery[sensor] * 40) / 40, noise.frame_variance[sensor]
            rates = reading_rates(self._replay, allowance, sensor) if usable else []
            by_sensor.append(
                [option for rate in rates for option in self._frontier(sensor, *rate, *link)]
            )
        return Options(self._replay, allowance, by_sensor, arrange).plans()

    @cached_property
    def _frontier(self) -> Callable[..., list[Option]]:
        return cache(partial(frontier, self._replay))

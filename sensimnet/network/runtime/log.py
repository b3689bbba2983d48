"""The event log, kept only when someone asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from sensimnet.network.spec import NetworkSpec


class Event(NamedTuple):
    """One row of the event log. docs/engines.md lists the values of `what` and `cause`."""

    time_us: int
    node: str
    what: str
    sensor: str | None
    round: int
    replica: int | None = None
    peer: str | None = None
    duration_us: int | None = None
    cause: str | None = None


@dataclass(slots=True)
class Frame:
    """A reading on its way. It is one object from end to end, so no sequence number can wrap."""

    sensor: int
    replica: int
    payload: float
    round: int
    ready_us: int  # Its latency counts from here.


class EventLog:
    """Holds one round's events, and passes them on in order of time."""

    def __init__(self, spec: NetworkSpec, trace: Callable[[Event], None]) -> None:
        self._radios = spec.radio_names
        self._sensors = [sensor.name for sensor in spec.sensors]
        self._trace = trace
        self._events: list[Event] = []
        self._round = 0

    def add(
        self,
        time_us: int,
        node: int,
        what: str,
        frame: Frame | None = None,
        *,
        peer: int | None = None,
        duration_us: int | None = None,
        cause: str | None = None,
    ) -> None:
        """Note an event of the present round."""
        self._events.append(
            Event(
                time_us,
                self._radios[node],
                what,
                self._sensors[frame.sensor] if frame else None,
                frame.round if frame else self._round,
                frame.replica if frame else None,
                None if peer is None else self._radios[peer],
                duration_us,
                cause,
            )
        )

    def begin_round(self, number: int) -> None:
        """Pass on all that was noted; what follows belongs to round `number`."""
        self._events.sort(key=attrgetter("time_us"))
        for event in self._events:
            self._trace(event)
        self._events.clear()
        self._round = number

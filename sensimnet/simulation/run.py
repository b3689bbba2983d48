"""How a run is set up, and which engine takes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from sensimnet.core.errors import InputError
from sensimnet.network import Deployment
from sensimnet.network.runtime import Schedule
from sensimnet.simulation.batch import BatchEngine
from sensimnet.simulation.engine import Poll, RunState
from sensimnet.simulation.sensing import Fault, RoundBlock

if TYPE_CHECKING:
    from sensimnet.simulation.events import EventEngine


@dataclass(frozen=True)
class Run:
    """A run's length, its engine, and what goes wrong."""

    rounds: int
    engine: Literal["auto", "events", "batch"] = "auto"
    faults: tuple[Fault, ...] = ()
    within: tuple[float, ...] | None = None  # The miss that each target is allowed.


def pick_engine(deployment: Deployment, run: Run) -> str:
    """Return the engine for a run: the batch engine, unless there is none or it is not wanted."""
    if run.engine == "batch" and not deployment.mac.has_batch:
        raise InputError(
            f'run.engine cannot be "batch", since {deployment.mac.label} has no batch engine. '
            'Use "auto" or "events".'
        )
    return "batch" if run.engine != "events" and deployment.mac.has_batch else "events"


class Engines:
    """The chosen engine for calm stretches, and the event engine for the rounds between them.

    Both carry frames to the fusion centre, through the same `play` and `poll`. Unless `calm`, a
    node may die, and the block is one round.
    """

    def __init__(self, name: str, state: RunState) -> None:
        mac = state.network.deployment.mac
        batch_mac = mac.batch(state.draws, state.counts) if name == "batch" else None
        self._state = state
        self._batch = batch_mac and BatchEngine(state, batch_mac)

    def pick(self, calm: bool) -> "BatchEngine | EventEngine":
        return self._batch if calm and self._batch else self._events

    def poll(self, block: RoundBlock, schedule: Schedule, calm: bool) -> Poll:
        """Stand by for a learner's rounds, as events if the batch engine cannot take them."""
        poll = self.pick(calm).poll(block, schedule, calm)
        return poll or self._events.poll(block, schedule, calm)

    @cached_property
    def _events(self) -> "EventEngine":
        from sensimnet.simulation.events import EventEngine

        return EventEngine(self._state)

"""How a run is set up, and which engine takes it."""

from dataclasses import dataclass
from typing import Literal

from sensimnet.core.errors import InputError, suggestion
from sensimnet.fusion import FusionSettings
from sensimnet.network import Deployment
from sensimnet.simulation.faults import Fault


@dataclass(frozen=True)
class Run:
    """A run's length, its engine, what stands in for a silent sensor, and what goes wrong."""

    rounds: int
    engine: Literal["auto", "events", "batch"] = "auto"
    fill: str | None = None  # For a plan that comes with no estimator.
    faults: tuple[Fault, ...] = ()

    def __post_init__(self) -> None:
        if self.engine not in (known := ("auto", "events", "batch")):
            cure = suggestion(self.engine, known)
            raise InputError(f'run.engine cannot be "{self.engine}". {cure}')
        FusionSettings(self.fill)  # It refuses a fill that it does not know.


def pick_engine(deployment: Deployment, run: Run) -> tuple[str, str]:
    """Return the engine for a run, and the reason if `auto` is held to the event engine."""
    if run.engine == "events":
        return "events", ""
    if deployment.blueprint.mac == "tdma":
        return "batch", ""
    reason = "under CSMA/CA each frame's fate depends on when the others are sent"
    if run.engine == "batch":
        raise InputError(
            f'run.engine = "batch" would not be exact: {reason}. Use "auto" or "events".'
        )
    return "events", reason

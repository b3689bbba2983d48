"""The state of a run, which both engines share, so that one can take over from the other."""

from collections.abc import Callable, Sequence

from sensimnet.core.draws import Draws
from sensimnet.core.memory import keep_freed_memory
from sensimnet.core.streams import Streams
from sensimnet.data.world import RowSource
from sensimnet.network import Deployment
from sensimnet.network.runtime.counts import FrameCounts
from sensimnet.network.runtime.log import Event, EventLog
from sensimnet.simulation.faults import Fault
from sensimnet.simulation.network_state import NetworkState
from sensimnet.simulation.sensing import Sensing


class RunState:
    """Frames that wait at the end of `last_round` are still queued, and not late."""

    def __init__(
        self,
        rows: RowSource,
        deployment: Deployment,
        faults: Sequence[Fault],
        streams: Streams,
        last_round: int | None = None,
        trace: Callable[[Event], None] | None = None,
    ) -> None:
        keep_freed_memory()
        self.draws, self.counts, self.last_round = Draws(streams), FrameCounts(), last_round
        self.log = None if trace is None else EventLog(deployment.spec, trace)
        self.network = NetworkState(deployment, faults, self.log)
        self.sensing = Sensing(deployment.spec, rows, faults, self.draws)

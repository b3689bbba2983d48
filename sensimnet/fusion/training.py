"""What an estimator may be fitted to: the training rows, and the network that they cross."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Plan
from sensimnet.core.protocols import Network
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.fusion.replay import Replay

_BLOCKS = 4
_FEWEST_ROWS, _MOST_ROWS = 20, 50_000


@dataclass(frozen=True, eq=False)
class Training:
    moments: Moments
    network: Network
    rows: Series | None = None  # Where they are in the order of time.

    @property
    def recent_rows(self) -> Series | None:
        """The last rows, if there are enough to cut into blocks."""
        enough = self.rows is not None and len(self.rows) >= _FEWEST_ROWS
        return self.rows[-_MOST_ROWS:] if self.rows and enough else None

    def replay(self, plan: Plan) -> Replay:
        """Return the plan's senders, with noise and losses that no simulation draws."""
        return Replay(plan.rules, self.network, Streams().get("fitting an estimator"))


def blocks(rows: int) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the places in each of a few consecutive blocks of rows, and all the other places."""
    places = np.arange(rows)
    for block in np.array_split(places, _BLOCKS):
        yield block, np.delete(places, block)

"""The frames that wait behind the one in hand, as a fluid."""

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.network.contention.backoff import Flows
from sensimnet.network.contention.crowd import Crowd


class Queues:
    """Each node's own frames, and then those that it is given to relay."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd, self._depth = crowd, int(crowd.relays_ahead.max())
        self.waiting = crowd.own_frames
        self.begun = np.zeros_like(self.waiting)

    def begin(self, flows: Flows, held_back: FloatArray) -> FloatArray:
        """Take out the frames that are begun in this step, and return how many.

        A node begins what it has, while it has a hand free. But it falls behind in some rounds and
        is done early in others, so `held_back` frames still wait behind each that it holds.
        """
        (held, stays), (delivered, each_delivers) = flows.holding, flows.delivered
        room = np.maximum(1 - held, 0) / stays
        spare, each_takes = self.waiting - held_back * held, 1 + held_back * stays
        begun: FloatArray = np.minimum(np.maximum(spare / each_takes, 0), room)
        for _ in range(self._depth):  # A frame may cross several hops in one step.
            arriving = self._crowd.at_relays(delivered + begun * each_delivers)
            begun = np.minimum(np.maximum((spare + arriving) / each_takes, 0), room)
        self.waiting, self.begun = self.waiting - begun, self.begun + begun
        return begun

    def accept(self, delivered: FloatArray, holding: FloatArray) -> FloatArray:
        """Queue what each node got across, and return the part for which its next hop had room."""
        if not self._depth:
            return delivered
        crowd = self._crowd
        own_left = np.maximum(crowd.own_frames - self.begun, -holding)
        arrived = crowd.at_relays(delivered)
        room = np.maximum(crowd.spec.queue_frames + own_left - self.waiting, 0)
        queued = np.minimum(room, arrived)
        self.waiting = np.maximum(self.waiting + queued, 0)
        return delivered * crowd.of_relay(queued / np.maximum(arrived, 1e-300), 1.0)

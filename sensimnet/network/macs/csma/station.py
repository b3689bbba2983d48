"""A node's state under CSMA/CA: its queue, and a radio that listens whenever it does not send."""

from collections import deque

import numpy as np
import simpy

from sensimnet.network.macs.csma.medium import Antenna
from sensimnet.network.radios.ieee802154 import TURNAROUND_US
from sensimnet.network.runtime.hop import LiveNetwork
from sensimnet.network.runtime.log import Frame
from sensimnet.network.runtime.transceiver import Transceiver


class Station:
    """What a node, or the fusion centre, keeps from its wake-up to the end of its round."""

    def __init__(self, node: Transceiver, network: LiveNetwork) -> None:
        topology, draws = network.topology, network.draws
        self.node, self.antenna = node, Antenna(node.number, topology, draws)
        name = topology.spec.radio_names[node.number]
        self.uniform = draws.singly(np.random.Generator.random, "backoff", name)
        self.queue: deque[Frame] = deque()  # Its own frames first, then others' as they came.
        self.own_frames = 0
        self.feeders = 0  # The nodes that send to it, and have not finished.
        self.woke_in = -1  # The last round in which it woke.
        self._news: simpy.Event | None = None
        self.open(0, 0)

    def open(self, ready_us: int, round_end_us: int) -> None:
        """Start listening."""
        self.antenna.tune_in(ready_us, seen=0)
        self.done_us = ready_us  # When its last frame was done with.
        self.next_us = ready_us  # When the next may start to contend.
        self.round_end_us = self.until_us = round_end_us  # The second is earlier, if it will die.
        self._billed_us = ready_us
        if self.node.charge:
            self.until_us = min(round_end_us, self.node.charge.listening_limit_us(ready_us))

    def transmit(self, time_us: int, air_us: int, what: str, frame: Frame, peer: int) -> bool:
        """Pay for the listening so far and for a transmission, if there is time and charge."""
        node, end_us = self.node, time_us + TURNAROUND_US + air_us
        if end_us > self.until_us:
            return False
        node.listen(self._billed_us, time_us - self._billed_us)
        sent = node.transmit(time_us, air_us, what, frame, peer)
        self._billed_us = end_us if sent else time_us
        if node.charge:
            self.until_us = min(self.round_end_us, node.charge.listening_limit_us(self._billed_us))
        return sent

    def close(self, time_us: int) -> None:
        """Pay for listening until `time_us`, or until death, and sleep."""
        time_us = min(time_us, self.round_end_us)
        end_us = min(time_us, self.until_us)
        if end_us > self._billed_us:
            self.node.listen(self._billed_us, end_us - self._billed_us)
        if self.node.charge and end_us < time_us:
            self.node.charge.fail(end_us)

    def news(self, env: simpy.Environment) -> simpy.Event:
        """Return an event: a frame comes in or the last feeder finishes."""
        self._news = env.event()
        return self._news

    def nudge(self) -> None:
        if self._news is not None:
            self._news.succeed()
            self._news = None

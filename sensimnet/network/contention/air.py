"""The chances that a node meets, given how often the others check the channel."""

from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.network.contention.crowd import Crowd
from sensimnet.network.contention.rivals import EFFECTS, Action, Effect, Pairs, blind_us
from sensimnet.network.radios.ieee802154 import TURNAROUND_US


class Chances(NamedTuple):
    """For each group of nodes, the chance..."""

    clear: FloatArray  # that a check finds the channel clear;
    intact: FloatArray  # that a frame arrives, if its receiver is free when it starts;
    received: FloatArray  # that a frame arrives;
    answered: FloatArray  # and that the ACK of such a frame gets back.


class Air:
    """Takes each node's channel checks to be a Poisson stream, independent of the others'."""

    def __init__(self, crowd: Crowd) -> None:
        from scipy.sparse import csr_array

        radio, links = crowd.radio, (crowd.sender, crowd.receiver)
        self._frame_us, self._ack_us = radio.frame_us, radio.ack_us
        self._blind_us = blind_us(crowd.spec)
        delivery, answered = crowd.channel.delivery[links], crowd.channel.ack_delivery[links]
        self._quiet = np.array([delivery, answered])
        self._chances = Chances(np.ones_like(delivery), delivery, delivery, answered)
        self._owed_us = self._sending = np.zeros_like(delivery)

        pairs, groups = Pairs(crowd), len(crowd.size)
        rows, columns, windows_us = [], [], []
        for effect, action, heard, window_us in pairs.risks():
            kept = np.flatnonzero(window_us > 1e-3)
            rows.append(effect * groups + pairs.node[kept])
            columns.append((2 * action + heard[kept]) * groups + pairs.rival[kept])
            windows_us.append(window_us[kept] * pairs.count[kept])
        entries = np.concatenate(windows_us), (np.concatenate(rows), np.concatenate(columns))
        self._windows_us = csr_array(entries, shape=(EFFECTS * groups, 2 * len(Action) * groups))

    def advance(self, checks_per_us: FloatArray, step_us: float) -> Chances:
        """Return the chances in a step at these rates. The last step's tell what checks lead to."""
        last = self._chances
        sends_per_us = checks_per_us * last.clear
        # While the channel is clear a rival is not sending, so it is that much likelier to check.
        eager_per_us = checks_per_us / np.maximum(1 - self._sending, 0.05)
        self._sending = sends_per_us * self._frame_us
        rates = np.array([sends_per_us, eager_per_us])
        actions = np.concatenate([rates, rates * last.intact, rates * last.received])
        met = (self._windows_us @ actions.ravel()).reshape(EFFECTS, -1)

        blocking = met[Effect.BLOCKS]
        free = 1 / (1 + blocking)  # Erlang's loss formula, for one server.
        harms = met[Effect.HARMS_FRAME : Effect.LINGERS]
        harms[:2] += met[Effect.LINGERS :] * (blocking / (2 + blocking))
        alone, in_pairs = harms[0::2], harms[1::2]
        intact, answered = self._quiet * (1 + in_pairs) * np.exp(-alone - in_pairs)
        clear = self._clear(self._busy(met[Effect.HEARD_FRAME], met[Effect.HEARD_ACK]), step_us)
        self._chances = Chances(clear, intact, intact * free, answered)
        return self._chances

    def _busy(self, frames_per_us: FloatArray, acks_per_us: FloatArray) -> FloatArray:
        """Return the busy time that each clear microsecond brings, from what starts in it.

        Frames that start within the blind time of one another make one busy spell, and so do
        those that start before an ACK, which they cover.
        """
        followers = frames_per_us * self._blind_us + 1e-12
        followed = -np.expm1(-followers)
        spell_us = TURNAROUND_US + self._frame_us - self._blind_us * followed / followers
        not_before_ack = np.maximum(1 - acks_per_us * TURNAROUND_US, 0)
        covered_per_us = acks_per_us * followed
        spells_per_us = not_before_ack * frames_per_us / (1 + followers) + covered_per_us
        return spells_per_us * spell_us + (acks_per_us - covered_per_us) * self._ack_us

    def _clear(self, busy: FloatArray, step_us: float) -> FloatArray:
        """Return the share of the step that is clear. Busy time comes half a spell after its cause.

        So a round starts clear, and some of the busy time that a step brings is owed to the next.
        """
        paid = step_us / (step_us + (self._blind_us + self._frame_us) / 2)
        clear = np.maximum(1 - self._owed_us * (paid / step_us), 0) / (1 + paid * busy)
        self._owed_us = (1 - paid) * (self._owed_us + clear * busy * step_us)
        return clear

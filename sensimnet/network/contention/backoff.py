"""Where each node is in CSMA/CA's rules, as probabilities that are moved on through time."""

from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.network.contention.air import Chances
from sensimnet.network.contention.clock import Waits
from sensimnet.network.contention.crowd import Crowd
from sensimnet.network.radios import ieee802154 as standard

_CHECKS = len(standard.BACKOFF_WINDOWS)
_BACKOFFS_US = tuple(
    tuple(units * standard.BACKOFF_UNIT_US + standard.CHANNEL_CHECK_US for units in range(window))
    for window in standard.BACKOFF_WINDOWS
)
_BUSY_CHECKS_BEFORE = np.arange(_CHECKS, dtype=np.float64).reshape(-1, 1, 1, 1)
_TINY = 1e-12


class Flows(NamedTuple):
    """What goes into each wait in a step, and what comes of the step.

    The first axis is 0 for the frames in hand when it starts, and 1 for each frame begun in it.
    """

    trying: FloatArray
    closing: FloatArray
    holding: FloatArray  # At the end of the step.
    delivered: FloatArray  # First copies only.


class Actions(NamedTuple):
    """What each node did in a step, on average."""

    checks: FloatArray
    transmissions: FloatArray
    backoff_us: FloatArray  # The whole of each wait that started in the step.
    exchange_us: FloatArray  # Likewise, from a clear check to the next backoff or to sleep.


class Senders:
    """The frame that each node has in hand.

    `_trying` holds the backoff before each check, and then a transmission that gets no ACK, by
    [any frame or one not yet received, attempt, group]. `_closing` holds a transmission that is
    the frame's last, with the spacing after it and without, and then the first copies on the air.
    """

    def __init__(self, crowd: Crowd, end_us: int) -> None:
        radio, groups = crowd.radio, len(crowd.size)
        self._acks, self._attempts = crowd.spec.acks, crowd.spec.attempts
        send_us = standard.TURNAROUND_US + radio.frame_us
        done_us = send_us + (standard.TURNAROUND_US + radio.ack_us) * self._acks
        trying_us = (*_BACKOFFS_US, (send_us + radio.ack_wait_us,))
        closing_us = ((done_us + radio.spacing_us,), (done_us,), (done_us,))
        self._trying = Waits(trying_us, end_us, (2, self._attempts, groups))
        self._closing = Waits(closing_us, end_us, (groups,))
        self._spaced = np.array([crowd.distinct, 1 - crowd.distinct])  # All but a last frame.
        self.holding = np.zeros(groups)  # The chance that it has a frame in hand.

    @property
    def checks_due(self) -> FloatArray:
        """The checks of this step whose backoffs are already under way."""
        due: FloatArray = self._trying.due[:_CHECKS, 0].sum(axis=(0, 1))
        return due

    def flows(self, chances: Chances) -> Flows:
        """Work out this step at fixed chances. It is linear in the frames that are begun."""
        busy = np.maximum(1 - chances.clear, _TINY)
        acked = chances.received * chances.answered if self._acks else np.ones_like(busy)
        unanswered = 1 - np.array([acked, np.maximum(acked, chances.received)])[:, None]
        starts, checks = self._attempts_and_checks(busy, unanswered)
        sends = checks.sum(axis=1) * chances.clear
        trying = np.concatenate(
            [starts[:, None, :, :-1], checks[:, :-1] * busy, (sends * unanswered)[:, None]], axis=1
        )
        sent = sends.sum(axis=2)
        closing = np.concatenate(
            [sent[:, :1] * (acked * self._spaced), sent[:, 1:] * chances.received], axis=1
        )
        closed = closing * self._closing.at_once
        closed[0] += self._closing.due
        dropped = starts[:, 0, -1] + checks[:, -1, 0].sum(axis=1) * busy
        holding = -(dropped + closed[:, 0] + closed[:, 1])
        holding[0] += self.holding
        holding[1] += 1
        return Flows(trying, closing, np.maximum(holding, 0), closed[:, 2])

    def advance(self, flows: Flows, begun: FloatArray) -> Actions:
        """End the step, in which this many frames were begun."""
        trying = flows.trying[0] + begun * flows.trying[1]
        closing = flows.closing[0] + begun * flows.closing[1]
        self.holding = flows.holding[0] + begun * flows.holding[1]
        entered = trying[:, 0].sum(axis=1)
        checks = self._trying.at_once[:_CHECKS].ravel() @ entered[:_CHECKS]
        self._trying.advance(trying)
        self._closing.advance(closing)
        return Actions(
            checks,
            transmissions=entered[-1] + closing[0] + closing[1],
            backoff_us=self._trying.mean_us[:_CHECKS] @ entered[:_CHECKS],
            exchange_us=self._trying.mean_us[-1] * entered[-1]
            + self._closing.mean_us[:2] @ closing[:2],
        )

    def _attempts_and_checks(
        self, busy: FloatArray, unanswered: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the attempts started (and, last, the frames out of them) and the checks made.

        Each check leads to the next with chance `busy`, and each attempt to the next if it goes
        unanswered: two chains, solved in turn.
        """
        at_once, due = self._trying.at_once, self._trying.due
        of_attempt = busy**_BUSY_CHECKS_BEFORE * (at_once[:_CHECKS] + _TINY).cumprod(axis=0)
        under_way = (due[:_CHECKS] / of_attempt).cumsum(axis=0) * of_attempt
        retried = unanswered * (at_once[-1] * (1 - busy))
        again = (retried * of_attempt.sum(axis=0))[:, 0]
        starts = np.zeros((2, 2, self._attempts + 1, len(busy)))
        starts[0, :, 1:] = retried * under_way.sum(axis=0) + due[-1]
        starts[1, :, 0] = 1
        for attempt in range(self._attempts):
            starts[:, :, attempt + 1] += again * starts[:, :, attempt]
        checks = starts[:, None, :, :-1] * of_attempt
        checks[0] += under_way
        return starts, checks

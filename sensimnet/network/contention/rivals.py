"""For how long each node's transmissions put each other node's at risk.

A *window* is the span in which a rival's transmission must fall to have some effect. Times the
rival's rate, it is the mean number of such transmissions that a frame meets.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.network.contention.crowd import Crowd
from sensimnet.network.radios.ieee802154 import (
    BACKOFF_UNIT_US,
    CHANNEL_CHECK_US,
    LOCK_SINR,
    TURNAROUND_US,
    log_bit_intact,
    standard_radio,
)
from sensimnet.network.spec import NetworkSpec

_NEGLIGIBLE = 0.05  # Of the faintest signal that a radio detects: a weaker one is left out.


class Effect(IntEnum):
    """What a rival does. Each kind of harm takes two rows: enough alone, then enough in pairs."""

    HEARD_FRAME = 0  # It makes a channel check busy.
    HEARD_ACK = 1
    BLOCKS = 2  # The receiver is locked on it, or is sending, when the frame starts.
    HARMS_FRAME = 3
    HARMS_ACK = 5
    LINGERS = 7  # It harms the frame if it is on the air, having found the receiver locked.


EFFECTS = Effect.LINGERS + 2


class Action(IntEnum):
    """What a rival's rate counts."""

    FRAME = 0
    ACK_IF_FREE = 1  # The ACKs that its frames would draw from a receiver that is always free.
    ACK = 2


class Risk(NamedTuple):
    """One effect of one action, for every pair."""

    effect: int
    action: Action
    heard: BoolArray  # The two take turns, so the rival's rate counts only while the air is clear.
    window_us: FloatArray


def blind_us(spec: NetworkSpec) -> float:
    """Return how long after a clear check another may still find the channel clear.

    That is the turnaround with its end included, which adds half of the grid that checks fall on.
    """
    radio = standard_radio(spec.radio)
    send_us = TURNAROUND_US + radio.frame_us
    cycles_us = [send_us + radio.spacing_us]
    if spec.acks:
        cycles_us = [cycles_us[0] + TURNAROUND_US + radio.ack_us, send_us + radio.ack_wait_us]
    return TURNAROUND_US + math.gcd(BACKOFF_UNIT_US, CHANNEL_CHECK_US, *cycles_us) / 2


class Pairs:
    """Every node and rival that matter to one another. Each array is (pairs,)."""

    def __init__(self, crowd: Crowd) -> None:
        spec, self._channel = crowd.spec, crowd.channel
        self._radio, self._acks = standard_radio(spec.radio), spec.acks
        self._blind_us = blind_us(spec)
        self._noise = float(crowd.channel.link.has_crc)
        self._faintest = LOCK_SINR if spec.path_loss else math.ulp(0.0)
        self._busy_power = max(self._channel.power_at(self._radio.busy_dbm), math.ulp(0.0))
        self.node, self.rival, self.count = _in_range(crowd, self._faintest)
        self._sender, self._receiver = crowd.sender[self.node], crowd.receiver[self.node]
        self._other, self._other_receiver = crowd.twin[self.rival], crowd.receiver[self.rival]
        self._heard = self._hears(self._sender, self._other)
        self._hears_back = self._hears(self._other, self._sender)

    def risks(self) -> Iterator[Risk]:
        """Yield every way in which the rival affects the node."""
        yield from self._frame_against_frame()
        if self._acks:
            yield from self._ack_against_frame()
            yield from self._frame_against_ack()

    def _frame_against_frame(self) -> Iterator[Risk]:
        frame_us, blind = self._radio.frame_us, self._blind_us
        heard, hears_back = self._heard, self._hears_back
        is_receiver = self._other == self._receiver
        locks = self._locks(self._receiver, self._other)
        # Of two frames that start together, the stronger counts as the first.
        power = self._channel.power
        stronger = np.sign(power[self._other, self._receiver] - power[self._sender, self._receiver])
        tie_us = (blind - TURNAROUND_US) * stronger
        before_us = np.where(heard, blind, frame_us + 2 * TURNAROUND_US * is_receiver) + tie_us
        after_us = np.where(hears_back, blind, frame_us) - tie_us
        damage = self._damage(self._sender, self._receiver, self._other, frame_us)
        damage[:, is_receiver] = np.inf
        harm = _harm(damage, np.where(heard & hears_back, max(1 - blind / frame_us, 0), 0.0))
        yield Risk(Effect.HEARD_FRAME, Action.FRAME, heard, heard.astype(np.float64))
        yield Risk(Effect.BLOCKS, Action.FRAME, heard, before_us * locks)
        for way, chance in enumerate(harm):
            row = Effect.HARMS_FRAME + way
            yield Risk(row, Action.FRAME, hears_back, after_us * chance)
            yield Risk(row, Action.FRAME, heard, before_us * chance * ~locks)
            yield Risk(
                Effect.LINGERS + way, Action.FRAME, heard, before_us * chance * locks * ~heard
            )

    def _ack_against_frame(self) -> Iterator[Risk]:
        frame_us, ack_us = self._radio.frame_us, self._radio.ack_us
        acker, heard = self._other_receiver, self._heard
        heard_ack = self._hears(self._sender, acker)
        shared = acker == self._receiver
        third_party = ~shared & (acker != self._sender)
        yield Risk(Effect.HEARD_ACK, Action.ACK, heard, heard_ack.astype(np.float64))
        # A receiver is deaf while it turns round, sends an ACK and turns back.
        deaf_us = TURNAROUND_US * (1 + ~heard) + ack_us * ~heard_ack
        yield Risk(Effect.BLOCKS, Action.ACK_IF_FREE, heard, 1.0 * deaf_us * shared)
        locks = self._locks(self._receiver, acker)
        before_us = np.where(heard_ack, TURNAROUND_US, ack_us) * third_party
        yield Risk(Effect.BLOCKS, Action.ACK, heard, 1.0 * before_us * locks)
        # An ACK follows a frame that the acker took in, so not one that this frame drowned.
        span_us = before_us * ~locks + np.where(heard, TURNAROUND_US, frame_us) * third_party
        damage = self._damage(self._sender, self._receiver, acker, min(ack_us, frame_us))
        for way, chance in enumerate(_harm(damage, least_overlap=0.5)):
            yield Risk(Effect.HARMS_FRAME + way, Action.ACK, heard, span_us * chance)

    def _frame_against_ack(self) -> Iterator[Risk]:
        frame_us, ack_us = self._radio.frame_us, self._radio.ack_us
        # The channel is clear between a frame and its ACK, and to some during either.
        after_us = np.where(self._hears(self._other, self._receiver), TURNAROUND_US, ack_us)
        span_us = (after_us + frame_us * ~self._hears_back) * (self._other != self._receiver)
        damage = self._damage(self._receiver, self._sender, self._other, ack_us)
        for way, chance in enumerate(_harm(damage, least_overlap=0.5)):
            yield Risk(Effect.HARMS_ACK + way, Action.FRAME, self._hears_back, span_us * chance)

    def _hears(self, listener: IntArray, sender: IntArray) -> BoolArray:
        return self._reaches(listener, sender, self._busy_power)

    def _locks(self, listener: IntArray, sender: IntArray) -> BoolArray:
        return self._reaches(listener, sender, self._faintest)

    def _reaches(self, listener: IntArray, sender: IntArray, least_power: float) -> BoolArray:
        """A radio's own transmission counts as the strongest of all."""
        power = self._channel.power[sender, listener]
        reaches: BoolArray = (power >= least_power) | (listener == sender)
        return reaches

    def _damage(
        self, sender: IntArray, listener: IntArray, rival: IntArray, air_us: int
    ) -> FloatArray:
        """Return −log of the factor by which one such rival, and two, lower a frame's chance."""
        power = self._channel.power
        disturbance = self._noise + np.arange(3)[:, None] * power[rival, listener]
        sinr = power[sender, listener] / np.maximum(disturbance, 1e-200)
        by_bit = np.interp(sinr, *log_bit_intact(100))
        damage: FloatArray = (by_bit[0] - by_bit[1:]) * air_us * self._radio.bit_rate / 1e6
        return damage


def _in_range(crowd: Crowd, faintest: float) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the groups of each pair, and how many rivals the second stands for."""
    least_power = max(faintest * _NEGLIGIBLE, math.ulp(0.0))
    audible = np.transpose(crowd.channel.power >= least_power)
    np.fill_diagonal(audible, True)
    near = audible[crowd.sender] | audible[crowd.receiver]
    near = near[:, crowd.twin] | near[:, crowd.receiver]
    count = near * crowd.size - np.eye(len(crowd.size))
    # A frame is in one place at a time, so it does not contend with itself further along.
    origins, relays = crowd.routes
    count[origins, relays] *= crowd.distinct[relays]
    count[relays, origins] *= crowd.distinct[relays]
    node, rival = np.nonzero(count > 0)
    return node, rival, count[node, rival]


def _harm(damage: FloatArray, least_overlap: FloatArray | float) -> tuple[FloatArray, FloatArray]:
    """Return the chance that one rival ruins a frame, and that it takes a second to do so.

    A rival overlaps a share of the frame that is uniform from `least_overlap` to 1.
    """
    damage = np.clip(damage, 1e-12, 1e12)
    spread = damage * (1 - least_overlap)
    one, two = np.exp(-damage * least_overlap) * -np.expm1(-spread) / spread
    return 1 - one, np.maximum(one - two, 0)

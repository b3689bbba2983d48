"""Rounds of CSMA/CA as one compiled loop. It keeps the rules of events.py and medium.py.

Each station is a record with a state, and one entry in a heap of the times at which its next step
is due. Times count from the moment at which the round's nodes are ready. rounds.py has the records.
"""

import math
from typing import Any

import numpy as np

from sensimnet.core.compiled import subroutine
from sensimnet.core.streams import GOLDEN, mixed
from sensimnet.network.radios.ieee802154 import (
    BACKOFF_UNIT_US,
    BACKOFF_WINDOWS,
    CHANNEL_CHECK_US,
    CLEAN_SINR,
    FIRST_FRAME_US,
    LOCK_SINR,
    TURNAROUND_US,
)

ASLEEP, IDLE, FREE, CONTENDING, CHECKING, SENDING, AWAITING_ACK, DONE, CLOSING = range(9)
LINK, COLLIDED, BUSY, OVERFLOWED, TOO_LATE, ARRIVED = range(6)  # A frame's fates.
_NONE = -1
_BITS = 20  # A heap entry is a time, and then this many bits for the station.


def play(net: Any, rules: Any, work: Any, arrived: Any) -> None:
    """Play a round for each column of `arrived`, and add to it and to the stations' totals."""
    stations = net.stations
    heap = net.heap
    for index in range(arrived.shape[1]):
        waiting = _wake(net, work, index)
        while waiting:
            now_us = heap[0] >> _BITS
            place = heap[0] & ((1 << _BITS) - 1)
            station = stations[place]
            receiver = stations[station.receiver]
            due_us = now_us
            while due_us == now_us and station.state > IDLE:
                if station.state == CHECKING:
                    due_us = _check(net, rules, station, now_us)
                elif station.state == CONTENDING:
                    station.checks = 0
                    start_us = max(now_us, station.next_us, station.deaf_until_us)
                    due_us = _back_off(rules, station, now_us, start_us)
                elif station.state == SENDING:
                    due_us = _end_frame(net, rules, station, receiver, now_us, arrived, index)
                elif station.state == AWAITING_ACK:
                    _end_ack(net, rules, station, now_us)
                else:
                    due_us = _move_on(net, rules, station, receiver, now_us)
            if station.state > IDLE:
                _sink(heap, waiting, due_us << _BITS | place)
            else:
                waiting -= 1
                _sink(heap, waiting, heap[waiting])
            if receiver.state == IDLE and (receiver.first != _NONE or not receiver.feeders):
                receiver.state = FREE
                _rise(heap, waiting, now_us << _BITS | station.receiver)
                waiting += 1


@subroutine
def _wake(net: Any, work: Any, index: int) -> int:
    """Queue the round's frames, wake their nodes and relays, and return how many are awake."""
    stations = net.stations
    centre = len(net.stations) - 1
    index, mirror = (index // 2, -(index % 2)) if work.mirrored else (index, 0)
    net.sent[0], column, burst = 0, index % work.frames.shape[1], index % work.out.shape[1]
    for place in range(centre + 1):
        station = stations[place]
        station.random = mixed(station.key + np.uint64(work.first_round + index) * GOLDEN)
        station.mirror = mirror
        station.out = work.out[place, burst]
        station.out_us = 0
        station.first = station.locked = _NONE
        station.own = station.done_us = station.next_us = station.listens_until_us = 0
        station.deaf_until_us = station.free_us = station.seen = station.late_now = 0
    frame = 0
    for turn in range(len(net.homes)):
        home = stations[net.homes[turn]]
        for _ in range(work.frames[turn, column]):
            home.state, home.own, net.frames[frame].turn = FREE, home.own + 1, turn
            _enqueue(net.frames, home, frame)
            frame += 1
        relay = home.receiver
        while work.reads[turn, column] and relay != centre:
            stations[relay].state = FREE
            stations[relay].expected += work.frames[turn, column]
            stations[relay].silent += work.frames[turn, column] == 0
            relay = stations[relay].receiver
    for turn in range(len(net.homes)):
        home = stations[net.homes[turn]]
        if work.reads[turn, column] and home.state == ASLEEP:
            stations[home.receiver].listens_until_us = FIRST_FRAME_US
    awake = 0
    for place in range(centre):
        if stations[place].state == FREE:
            stations[stations[place].receiver].feeders += 1
            stations[place].woken += 1
            net.heap[awake] = place
            awake += 1
    return awake


# A station's steps. Each sets its next state, and returns when that is due.


@subroutine
def _move_on(net: Any, rules: Any, station: Any, receiver: Any, now_us: int) -> int:
    """Put away a frame that is done with; then take the next, wait for a feeder, or sleep."""
    if station.state == DONE:
        station.working_us += min(station.done_us, rules.end_us) - station.taken_us
        if not station.across:
            station.lost[station.fate] += 1
            station.late_now += station.fate == TOO_LATE
        if station.own:
            station.own -= 1
        else:
            station.relaying -= 1
    end_us = min(max(station.done_us, station.listens_until_us, now_us), rules.end_us)
    if station.first != _NONE:
        station.frame, station.first = station.first, net.frames[station.first].behind
        station.state = CONTENDING
        station.attempts = 0
        station.across = False
        turn = net.frames[station.frame].turn
        station.frame_us = net.times_us[turn, 0]
        station.spacing_us = net.times_us[turn, 1]
        station.handled += 1
        station.taken_us = min(max(station.done_us, now_us), rules.end_us)
    elif station.feeders:
        station.state = IDLE
    elif now_us < end_us:
        station.state = CLOSING
        return int(end_us)
    else:
        station.state = ASLEEP
        station.awake_us += end_us
        receiver.feeders -= 1
    return now_us


@subroutine
def _back_off(rules: Any, station: Any, now_us: int, start_us: int) -> int:
    units = int(_uniform(station) * BACKOFF_WINDOWS[station.checks])
    clear_us = start_us + units * BACKOFF_UNIT_US + CHANNEL_CHECK_US
    if clear_us + TURNAROUND_US + station.frame_us > rules.end_us:
        station.state = DONE
        station.fate = TOO_LATE
        station.done_us = station.next_us = rules.end_us
        return now_us
    station.state = CHECKING
    return clear_us


@subroutine
def _check(net: Any, rules: Any, station: Any, now_us: int) -> int:
    """Judge a channel check that ends now, and send if it is clear."""
    power = 0.0
    for index in range(_earliest(net, rules, now_us), net.sent[0]):
        other = net.air[index]
        if other.start_us < now_us <= other.end_us:
            power += net.power[other.radio, station.radio]
            if power >= rules.busy_power:
                break
    if power < rules.busy_power and now_us >= station.deaf_until_us:
        station.state = SENDING
        station.awaited = net.sent[0]
        station.transmissions += 1
        station.attempts += 1
        station.transmit_us += station.frame_us
        return _transmit(net, station, now_us, station.frame_us)
    station.checks += 1
    if station.checks < len(BACKOFF_WINDOWS):
        return _back_off(rules, station, now_us, now_us)
    station.state = DONE
    station.fate = BUSY
    station.done_us = station.next_us = now_us
    return now_us


@subroutine
def _end_frame(
    net: Any, rules: Any, station: Any, receiver: Any, now_us: int, arrived: Any, index: int
) -> int:
    """Hand over the first copy that arrives. A relay acknowledges it even if it has no room."""
    station.fate = _fate(net, rules, station, receiver, station.delivery)
    if station.fate == ARRIVED and not station.across:
        station.across = True
        if station.receiver == len(net.stations) - 1:
            arrived[net.frames[station.frame].turn, index] += 1
            station.latency_us += now_us
        elif receiver.relaying < rules.queue_frames:
            receiver.relaying += 1
            _enqueue(net.frames, receiver, station.frame)
        else:
            station.lost[OVERFLOWED] += 1
    if not rules.acks:
        station.state, station.done_us, station.next_us = DONE, now_us, now_us + station.spacing_us
        return now_us
    station.done_us = station.next_us = now_us + rules.ack_wait_us
    if station.fate == ARRIVED and now_us + TURNAROUND_US + rules.ack_us <= rules.end_us:
        station.state = AWAITING_ACK
        station.awaited = net.sent[0]
        station.acks += 1
        return _transmit(net, receiver, now_us, rules.ack_us)
    station.state = CONTENDING if station.attempts < rules.attempts else DONE
    return now_us


@subroutine
def _end_ack(net: Any, rules: Any, station: Any, now_us: int) -> None:
    if _fate(net, rules, station, station, station.ack_delivery) == ARRIVED:
        station.state, station.done_us, station.next_us = DONE, now_us, now_us + station.spacing_us
    else:
        station.state = CONTENDING if station.attempts < rules.attempts else DONE


# The air: the round's transmissions, in order of their start.


@subroutine
def _transmit(net: Any, station: Any, now_us: int, air_us: int) -> int:
    sent = net.air[net.sent[0]]
    end_us = now_us + TURNAROUND_US + air_us
    sent.radio = station.radio
    sent.toss = mixed(station.random ^ np.uint64(now_us))
    sent.start_us = now_us + TURNAROUND_US
    sent.end_us = end_us
    net.sent[0] += 1
    station.deaf_until_us = station.free_us = end_us + TURNAROUND_US
    station.locked = _NONE
    station.seen = net.sent[0]
    return end_us


@subroutine
def _earliest(net: Any, rules: Any, time_us: int) -> int:
    """Return the first transmission that may still be on the air at this time."""
    index: int = net.sent[0]
    while index and net.air[index - 1].start_us + rules.longest_us >= time_us:
        index -= 1
    return index


@subroutine
def _fate(net: Any, rules: Any, station: Any, listener: Any, delivery: float) -> int:
    """Judge the frame or the ACK that ends now on a station's hop."""
    sent = net.air[station.awaited]
    chance = _uniform(station)
    if station.out_share:  # The two-state chain of bad bursts, from when it was last seen.
        memory = math.exp((station.out_us - sent.start_us) * station.changes_per_us)
        out = _uniform(station) < station.out_share + (station.out - station.out_share) * memory
        station.out = out
        station.out_us = sent.start_us
    if station.out or chance >= delivery:
        return LINK
    while listener.seen <= station.awaited:
        other = net.air[listener.seen]
        if other.start_us >= listener.free_us and _locks(net, rules, listener.seen, listener.radio):
            listener.locked = listener.seen
            listener.free_us = other.end_us
        listener.seen += 1
    if listener.locked != station.awaited:
        return COLLIDED
    survival = _survival(net, rules, station.awaited, listener.radio)
    return ARRIVED if chance < delivery * survival else COLLIDED


@subroutine
def _locks(net: Any, rules: Any, index: int, radio: int) -> bool:
    """Of frames that start together the strongest is tried, and of equals one at random."""
    sent = net.air[index]
    interference = 0.0
    signal = net.power[sent.radio, radio]
    if signal < rules.faintest:
        return False
    for step in (-1, 1):
        place = index + step
        while 0 <= place < net.sent[0]:
            other = net.air[place]
            if not 0 <= sent.start_us - other.start_us < rules.longest_us:
                break
            power = net.power[other.radio, radio]
            beats = power > signal or (power == signal and other.toss > sent.toss)
            if beats and other.start_us == sent.start_us:
                return False
            if other.end_us > sent.start_us:
                interference += power
            place += step
    return not interference or signal > LOCK_SINR * (interference + rules.noise)


@subroutine
def _survival(net: Any, rules: Any, index: int, radio: int) -> float:
    """Return the factor by which the others lower a frame's chance, taken piece by piece."""
    sent = net.air[index]
    exponent = 0.0
    signal = net.power[sent.radio, radio]
    start_us = sent.start_us
    alone = _log_intact(net, signal, rules.noise)
    first = _earliest(net, rules, start_us)
    while start_us < sent.end_us:
        end_us = sent.end_us
        disturbance = rules.noise
        for place in range(first, net.sent[0]):
            other = net.air[place]
            if other.start_us > start_us:
                end_us = min(end_us, other.start_us)
                break
            if other.end_us > start_us and place != index:
                end_us = min(end_us, other.end_us)
                disturbance += net.power[other.radio, radio]
        exponent += (end_us - start_us) * (_log_intact(net, signal, disturbance) - alone)
        start_us = end_us
    return math.exp(exponent * rules.bits_per_us) if exponent else 1.0


@subroutine
def _log_intact(net: Any, signal: float, disturbance: float) -> float:
    if signal >= CLEAN_SINR * disturbance:
        return 0.0
    steps = (len(net.log_intact) - 1) / CLEAN_SINR
    return float(net.log_intact[int(steps * signal / disturbance + 0.5)])


# A queue, a heap, and random numbers, none of which makes an array.


@subroutine
def _enqueue(frames: Any, station: Any, frame: int) -> None:
    if station.first == _NONE:
        station.first = frame
    else:
        frames[station.last].behind = frame
    station.last, frames[frame].behind = frame, _NONE


@subroutine
def _sink(heap: Any, size: int, entry: int) -> None:
    """Put an entry in place of the least."""
    place = 0
    child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if entry <= heap[child]:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = entry


@subroutine
def _rise(heap: Any, place: int, entry: int) -> None:
    while place and heap[(place - 1) // 2] > entry:
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = entry


@subroutine
def _uniform(station: Any) -> float:
    station.random += GOLDEN
    return float((mixed(station.random) ^ station.mirror) >> np.uint64(11)) * 2.0**-53

"""The rules of a whole plan at work, at both ends of every link.

A user's rule is run by calling its sender and receiver round by round, and checking what they give.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from numbers import Real
from typing import Any

import numpy as np

from sensimnet.core.air_limit import begin_round, charge
from sensimnet.core.aliases import Function
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.errors import InputError
from sensimnet.core.estimator import Received
from sensimnet.core.sending import Exchange, Message, Messages, Rule, Wiring, any_timed, replicas_of
from sensimnet.core.user_code import UserCode

_TRIAL_ROUNDS = 100
_SLIP_ROUNDS = 37  # A prime, whose multiples spread over a day of hours or of ten minutes.
_NUMBER: Any = float, Real  # The first is much the quicker to check.
_SEQUENCE = tuple, list, np.ndarray
_LARGEST = 1e150  # The square of any larger number is not finite.


class Ends:
    """Both ends of every rule of a plan, from a cold start.

    >>> from sensimnet.rules import OnChange
    >>> ends = Ends([OnChange(threshold=1.0, heartbeat=3)], [Wiring()])
    >>> ends.send(0, np.array([[5.0, 6.0, 6.5, 6.5, 6.5, 7.0]])).values
    array([[5. , nan, 6.5, nan, nan, 7. ]])
    """

    def __init__(self, rules: Sequence[Rule], wiring: Sequence[Wiring]) -> None:
        self.rules = rules
        self.delay = delay_of(rules)
        by_node = sensors_by_node(rules, wiring)
        if extra_bytes := check_bytes(len(by_node)):
            wiring = [
                each._replace(check_bytes=extra_bytes) if each.air_limit else each
                for each in wiring
            ]
        # A sensor that is in no exchange sends whatever it reads.
        self.exchanges: list[Exchange] = []
        for sensors in by_node:
            self.exchanges += _exchanges(sensors, rules, wiring)
        self.size_bytes = np.array([each.value_bytes for each in wiring])
        for exchange in self.exchanges:
            self.size_bytes[exchange.sensors] = exchange.size_bytes

    def send(
        self,
        first_round: int,
        readings: FloatArray,
        fresh: BoolArray | None = None,
        slips: int = 0,
        known: dict[Any, Any] | None = None,
    ) -> Messages:
        """Turn a (sensors, rounds) table of mean readings into messages, in place.

        A reading that is not finite is missing: it sends nothing and changes nothing. With `slips`
        the rounds are cut into so many blocks, and the schedule has another phase in each.
        """
        rounds = readings.shape[1]
        unread = np.isinf(readings)
        for rule, row in zip(self.rules, unread, strict=True):
            if not rule.replicas:
                row[:] = True
            elif rule.every > 1:
                row |= ~rule.reads(first_round, rounds + _SLIP_ROUNDS * slips)[
                    _clock(rounds, slips)
                ]
        np.copyto(readings, np.nan, where=unread)
        fresh = np.zeros(rounds, dtype=bool) if fresh is None else fresh
        messages = Messages(first_round, readings, fresh, {}, {}, {} if known is None else known)
        for exchange in self.exchanges:
            exchange.send(messages)
        return messages

    def held_rounds(self) -> int:
        """Return the rounds so far in which a limiter held its node back, summed over the nodes."""
        return sum(each.meter.held.item() for each in self.exchanges)

    def keep_meters(self, before: "Ends") -> None:
        """Go on counting each node's time on the air from where other ends left it."""
        meters = {(each.wiring[0].node, each.limit): each.meter for each in before.exchanges}
        for each in self.exchanges:
            each.meter = meters.get((each.wiring[0].node, each.limit), each.meter)

    def receive(self, messages: Messages, arrived: Received) -> Received:
        """Return what the estimator sees, given what the links left of these messages."""
        if not messages.contents:
            return arrived
        values = arrived.values.copy()
        frames = np.broadcast_to(arrived.frames, values.shape).copy()
        for exchange in self.exchanges:
            exchange.receive(messages, values, frames)
        return Received(values, frames)


@lru_cache(maxsize=4)
def _clock(rounds: int, slips: int) -> IntArray:
    clock = np.arange(rounds)
    return clock + _SLIP_ROUNDS * (clock * slips // rounds)


def sensors_by_node(rules: Sequence[Rule], wiring: Sequence[Wiring]) -> list[list[int]]:
    """Return the awake sensors of each node that has any."""
    by_node: dict[str, list[int]] = defaultdict(list)
    for sensor, rule in enumerate(rules):
        if rule.replicas:
            by_node[wiring[sensor].node].append(sensor)
    return list(by_node.values())


def check_bytes(nodes: int) -> int:
    """Return the bytes that each frame needs, beside its port, in a plan with so many nodes.

    A frame of another plan is then taken for one of this plan's with a chance of under 5%.
    """
    return int(nodes > 10)


def patience(rules: Sequence[Rule], wiring: Sequence[Wiring], delivery: FloatArray) -> FloatArray:
    """Return for how many rounds each sensor may be silent before it is overdue, or infinity.

    It allows for so many lost frames in a row that one more has a chance of under 1 in 100,000,
    and for at least one. A node that runs a limiter may also have to wait out its longest window.

    >>> from sensimnet.rules import OnChange, Periodic
    >>> rules = [OnChange(heartbeat=24), OnChange(), Periodic(every=3)]
    >>> patience(rules, [Wiring()] * 3, delivery=np.array([1.0, 1.0, 0.8]))
    array([48., inf, 24.])
    """
    every = np.array([rule.every for rule in rules])
    longest = [1 if rule.fixed else rule.heartbeat or np.inf for rule in rules]
    frames = np.ceil(np.log(1e-5) / np.log(np.clip(1 - delivery, 1e-3, 0.9)))
    rounds: FloatArray = frames * every * np.ceil(longest / every) + delay_of(rules)
    for exchange in Ends(rules, wiring).exchanges if any(w.air_limit for w in wiring) else ():
        if exchange.limit:
            rounds[exchange.sensors] += max(w.bins * w.bin_rounds for w in exchange.limit.windows)
    return np.where(replicas_of(rules), rounds, np.inf)


def delay_of(rules: Sequence[Rule]) -> int:
    """Return the one delay, in rounds, that all the awake rules of a plan share."""
    delays = {rule.delay for rule in rules if rule.replicas}
    if len(delays) > 1:
        raise InputError(
            f"The sensors of one plan have delays of {min(delays)} and {max(delays)} rounds. "
            "Give them all the same rule and delay."
        )
    return max(delays, default=0)


def _exchanges(
    sensors: list[int], rules: Sequence[Rule], wiring: Sequence[Wiring]
) -> list[Exchange]:
    """Return the exchanges that the awake sensors of one node need."""
    node = wiring[sensors[0]]
    if not (node.air_limit or any(rules[sensor].timed for sensor in sensors)):
        return []
    kinds = {rules[sensor].exchange() for sensor in sensors}
    # Any live rule can be run by its steps, and then the node's rules share one limiter.
    kind = (kinds.pop() if len(kinds) == 1 else None) or SteppedExchange
    exchange = kind(sensors, [rules[each] for each in sensors], [wiring[each] for each in sensors])
    return [exchange] if exchange.limit or any_timed(exchange.rules) else []


def code_of(rule: Rule | type[Rule], function: Function) -> UserCode:
    """Wrap a function of a rule, so that its faults name the rule and their line."""
    return UserCode("Rule", rule.kind, function)


def _step_from(rule: Rule, method: Callable[[], Any]) -> UserCode:
    maker = code_of(rule, method)
    if not callable(step := maker()):
        raise maker.failure(f"returned {step!r:.60} from {method.__name__}(). Return its step.")
    return code_of(rule, step)


def _checked(step: UserCode, given: Any, round_index: int, numbers: int | None) -> Message:
    """Return what a sender gave as a message of so many numbers, or say what is wrong with it."""
    try:
        sound = isinstance(given, _SEQUENCE) and len(given) and math.hypot(*given) < _LARGEST
    except (TypeError, OverflowError):
        sound = False
    if not sound:
        raise step.failure(
            f"returned {given!r:.60} from its sender in round {round_index}. "
            "Return a tuple of finite numbers, or None."
        )
    if numbers and len(given) != numbers:
        raise step.failure(
            f"returned a message of length {len(given)} in round {round_index}, and "
            f"another of length {numbers}. Its messages must all have one length."
        )
    return tuple(map(float, given))


class SteppedExchange(Exchange):
    """Any live rules of one node, each by its own `sender` and `receiver`.

    The loops call the steps bare, since a wrapper would take as long as most steps do.
    """

    copyable = False  # What a step remembers is hidden in its closure.

    def __init__(self, sensors: list[int], rules: list[Rule], wiring: list[Wiring]) -> None:
        self._numbers = list(map(_message_length, rules, wiring))
        super().__init__(sensors, rules, wiring)
        self._start_senders()
        self._receivers = [_step_from(rule, rule.receiver) for rule in rules]

    def message_bytes(self) -> list[int]:
        return [n * each.value_bytes for n, each in zip(self._numbers, self.wiring, strict=True)]

    def send(self, messages: Messages) -> None:
        key = *self.sensors, *self.rules
        if key not in messages.known:
            messages.known[key] = self._stepped(messages)
        messages.values[self.sensors] = np.nan
        for sensor, (offsets, table) in zip(self.sensors, messages.known[key], strict=True):
            messages.values[sensor, offsets] = table[:, 0]
            messages.contents[sensor] = offsets, table

    def _stepped(self, messages: Messages) -> list[tuple[IntArray, FloatArray]]:
        """Return, for each sensor, where among the rounds it sends, and a row for each message."""
        first_round, values, fresh, *_ = messages
        pairs = zip(self.wiring, self.sensors, strict=True)
        readings = [each.as_sent(values[sensor]).tolist() for each, sensor in pairs]
        sent: list[dict[int, Message]] = [{} for _ in readings]
        for offset, restart in enumerate(fresh.tolist()):
            if restart:
                self._start_senders()
            if self.limit and not begin_round(self.meter):
                continue
            now = first_round + offset
            size_bytes = 0
            for index, step in self._senders:
                if math.isnan(reading := readings[index][offset]):
                    continue
                try:
                    given = step.function(now, reading, now >= self._due[index])
                except (Exception, SystemExit) as error:
                    raise step.raised(error) from error
                if given is not None:
                    sent[index][offset] = _checked(step, given, now, self._numbers[index])
                    self._due[index] = now + (self.rules[index].heartbeat or math.inf)
                    size_bytes += self.size_bytes[index]
            if self.limit and size_bytes:
                charge(self.meter, size_bytes)
        return [
            (np.fromiter(own, int), np.fromiter(chain(*own.values()), float).reshape(-1, numbers))
            for own, numbers in zip(sent, self._numbers, strict=True)
        ]

    def receive(self, messages: Messages, values: FloatArray, frames: IntArray) -> None:
        edges = sorted({0, *np.flatnonzero(messages.fresh).tolist(), values.shape[1]})
        for index, (sensor, rule) in enumerate(zip(self.sensors, self.rules, strict=True)):
            offsets, table = messages.contents[sensor]
            came = frames[sensor, offsets] > 0
            offsets, table = offsets[came], table[came]
            # The link carried the first number as it would a reading. Only its noise is kept.
            table[:, 0] += values[sensor, offsets] - self.wiring[index].as_sent(table[:, 0])
            arrived = dict(zip(offsets.tolist(), map(tuple, table.tolist()), strict=True))
            for start, stop in pairwise(edges):
                if messages.fresh[start]:
                    self._receivers[index] = _step_from(rule, rule.receiver)
                by_round = map(arrived.get, range(start, stop))
                values[sensor, start:stop] = _received(
                    self._receivers[index], messages.first_round + start, by_round
                )
            frames[sensor] = np.where(np.isnan(values[sensor]), 0, frames[sensor].clip(1))

    def _start_senders(self) -> None:
        self._senders = list(enumerate(_step_from(rule, rule.sender) for rule in self.rules))
        self._due = [-math.inf] * len(self.rules)  # The round from which each must send.


def _received(step: UserCode, first_round: int, arrived: Iterable[Message | None]) -> list[float]:
    """Return what a receiver makes of consecutive rounds."""
    try:
        values = [step.function(now, message) for now, message in enumerate(arrived, first_round)]
    except (Exception, SystemExit) as error:
        raise step.raised(error) from error
    for now, value in enumerate(values, first_round):
        if not isinstance(value, _NUMBER) or abs(value) >= _LARGEST:
            raise step.failure(
                f"returned {value!r:.60} from its receiver in round {now}. "
                "Return a finite number below 1e150, or NaN for none."
            )
    return values


def _message_length(rule: Rule, wiring: Wiring) -> int:
    """Try a sender of its own, since slots and limits are set before any real message is made."""
    step = _step_from(rule, rule.sender)
    quantiser = wiring.quantiser
    middle = (quantiser.low + quantiser.high) / 2
    spread = min(quantiser.step * 300, 1e6)
    for round_index in range(_TRIAL_ROUNDS):
        given = step(round_index, middle + spread * round_index * (-1) ** round_index, True)
        if given is not None:
            return len(_checked(step, given, round_index, None))
    return 1

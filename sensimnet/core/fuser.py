"""A plan's fusion centre, a round at a time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sensimnet.core.aliases import ByName, Fields
from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.ends import delay_of
from sensimnet.core.errors import InputError, suggestion
from sensimnet.core.estimator import Estimator, RunningEstimator
from sensimnet.core.sending import Rule
from sensimnet.core.stored import Stored, read
from sensimnet.core.text import brief
from sensimnet.core.upgrade import FILE_FORMAT, upgrade
from sensimnet.core.user_code import UserCode

Answer = float | ByName
_LARGEST = 1e100
_Round = Annotated[int, Field(ge=0, lt=2**53)]


class _Memory(Stored):
    """What a fuser remembers, beside its estimator's state."""

    rounds: _Round = 0
    arrived_in: dict[str, _Round] = Field({})  # By sensor, the round of its last frame.
    # For each round that is not yet answered: its values by sensor, and its truths by target.
    values: dict[int, ByName] = Field({})
    truths: dict[int, ByName] = Field({})


class Fuser:
    """The fusion centre, for a server of your own. `Plan.fuser` makes one.

    `rounds` counts the rounds that have ended. An answer is for the round that lies `delay` rounds
    before the one in which it is given. For an alarm the answer is a probability, and the alarm is
    raised where it is at least `cut`.
    """

    def __init__(
        self,
        estimator: Estimator,
        rules: Mapping[str, Rule],
        frames: IntArray,
        patience: FloatArray,
        targets: Sequence[str],
        state: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(state, Mapping | None):
            raise InputError("The state is not a dictionary. Give what `fuser.state()` returned.")
        state = None if state is None else upgrade(dict(state))
        self._running = estimator.start(state)
        memory = read(_Memory, state or {}, "The state")
        self.rounds = memory.rounds
        self._arrived_in = memory.arrived_in
        self._values = memory.values
        self._truths = memory.truths
        self.cut: float | None = estimator.setting("cut")
        self.delay = delay_of(list(rules.values()))
        self._frames = frames
        self._targets = targets
        self._patience = dict(zip(rules, patience.tolist(), strict=True))
        live = {} if self.delay else rules
        self._one_value = {name for name, own in live.items() if own.holds}
        self._receivers = {
            name: UserCode("Rule", rule.kind, rule.receiver()) for name, rule in live.items()
        }

    def update(
        self, arrived: Mapping[str, Any], target: float | Mapping[str, float] | None = None
    ) -> Answer:
        """Take one round's values by sensor, and return the answer: by name, for several targets.

        Call it in every round, with `{}` if nothing came. A value is the mean of the sensor's
        replicas; under a rule of your own it is the message, and under a delay it is the decoder's
        list of `{"age": rounds, "value": number}`. `target` is the true answer where it was
        measured, for a plan that recalibrates.
        """
        self.add(arrived, target)
        for name in self._receivers:
            if self._arrived_in.get(name) != self.rounds:
                self._receive(name, None)
        due = self.rounds - self.delay
        # Nodes that were running before the fuser may tell of rounds before its first.
        answer = self._step(self._running) if due >= 0 or due in self._values else self.answer()
        self._values.pop(due, None)
        self._truths.pop(due, None)
        self.rounds += 1
        return answer

    def add(
        self, arrived: Mapping[str, Any], target: float | Mapping[str, float] | None = None
    ) -> None:
        """Take values as `update` does, and leave the round open for more."""
        alone = len(self._targets) == 1 and not isinstance(target, Mapping)
        truths = {self._targets[0]: target} if alone else target
        for name, truth in _known({} if truths is None else truths, self._targets, "target"):
            self._truths.setdefault(self.rounds, {})[name] = _number(name, truth)
        for name, given in _known(arrived, self._patience, "sensor"):
            several = name not in self._one_value and isinstance(given, list | tuple) and given
            parts = given if several else [given]
            if self.delay:
                for age, value in [_aged(name, part) for part in parts]:
                    # What comes after its round was answered is still the latest news.
                    self._values.setdefault(self.rounds - min(age, self.delay), {})[name] = value
            else:
                self._receive(name, tuple(_number(name, part) for part in parts))
            self._arrived_in[name] = self.rounds

    def answer(self) -> Answer:
        """Return the answer that `update` would give if nothing more came in this round."""
        return self._step(self._running.fork())

    def skip(self, rounds: int) -> None:
        """Let rounds pass in which nothing came and no answer is wanted."""
        self._running.skip(rounds)
        self.rounds += rounds
        self._values = {}
        self._truths = {}

    @property
    def overdue(self) -> list[str]:
        """The sensors that have been silent for longer than their rules and lost frames explain."""
        return [
            name
            for name, patience in self._patience.items()
            if self.rounds - 1 - self._arrived_in.get(name, -1) > patience
        ]

    def state(self) -> Fields:
        """Return all that it remembers, ready for `json.dump`. `plan.fuser(state)` goes on."""
        memory = _Memory(
            rounds=self.rounds,
            arrived_in=self._arrived_in,
            values=self._values,
            truths=self._truths,
        )
        return {"format": FILE_FORMAT} | memory.to_dict() | self._running.state()

    def _receive(self, name: str, message: tuple[float, ...] | None) -> None:
        if math.isfinite(value := self._receivers[name](self.rounds, message)):
            self._values.setdefault(self.rounds, {})[name] = value

    def _step(self, running: RunningEstimator) -> Answer:
        due = self.rounds - self.delay
        arrived = self._values.get(due, {})
        truths = self._truths.get(due, {})
        values = np.array([arrived.get(name, np.nan) for name in self._patience])
        truth = np.array([truths.get(name, np.nan) for name in self._targets])
        answers = running.step(values, self._frames * ~np.isnan(values), truth).answers.tolist()
        return dict(zip(self._targets, answers, strict=True)) if len(answers) > 1 else answers[0]


def _known(given: Any, names: Iterable[str], what: str) -> list[tuple[str, Any]]:
    """Return the names and values that are given, without those that are None or NaN."""
    if not hasattr(given, "items"):
        raise InputError(f"Give the values by {what}, as in {{{next(iter(names))!r}: 21.5}}.")
    pairs = [(str(name), value) for name, value in given.items()]
    for name, _ in pairs:
        if name not in names:
            raise InputError(f'The plan has no {what} "{name}". {suggestion(name, names)}')
    return [
        (name, value)
        for name, value in pairs
        if not (value is None or (isinstance(value, float | np.floating) and np.isnan(value)))
    ]


def _number(name: str, value: Any) -> float:
    try:
        if abs(number := float(value)) <= _LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f'"{name}" is {brief(value)}. Give a finite number, or leave it out.')


def _aged(name: str, part: Any) -> tuple[int, float]:
    if not (isinstance(part, Mapping) and isinstance(part.get("age"), int) and part["age"] >= 0):
        raise InputError(
            f'"{name}" has {brief(part)}, and this plan has a delay. Give each value with its age '
            'in rounds, as the decoder does: [{"age": 3, "value": 21.5}].'
        )
    return part["age"], _number(name, part.get("value"))

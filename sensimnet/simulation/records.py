"""What a run keeps besides its totals: the first pass, and the sensors that were set aside."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.data.world import World
from sensimnet.simulation.sensing import Block

_POINTS, _TARGETS, _SENSORS = 400, 6, 60


class FirstPass:
    """The truth, the answer and each sensor's frames, at evenly spaced rounds."""

    def __init__(self, rounds: int, world: World) -> None:
        self._moments, self._consecutive = world.moments, world.passes.consecutive
        self._length = min(rounds, world.passes.rounds or _POINTS)
        count = min(self._length, _POINTS)
        self._rounds = np.arange(count) * self._length // count
        weighted = np.flatnonzero(self._moments.target_weights)
        shown = min(len(weighted), _TARGETS)
        self._targets = weighted[np.arange(shown) * len(weighted) // shown]
        self._truth, self._answers = np.zeros((2, shown, count))
        self._frames = np.zeros((len(self._moments.names), count), dtype=np.int64)

    def add(self, block: Block, answers: FloatArray, frames: IntArray) -> None:
        first, stop = block.first_round, min(block.first_round + len(block), self._length)
        if first >= stop:
            return
        points = slice(*self._rounds.searchsorted([first, stop]))
        taken = np.ix_(self._targets, self._rounds[points] - first)
        self._truth[:, points], self._answers[:, points] = block.truth[taken], answers[taken]
        points = slice(self._rounds.searchsorted(first, "right") - 1, points.stop)
        heard = np.broadcast_to(frames, block.x.shape)[:, : stop - first]
        starts = np.maximum(self._rounds[points] - first, 0)
        self._frames[:, points] += np.add.reduceat(heard, starts, axis=1)

    def record(self) -> dict[str, Any]:
        targets = [self._moments.target_names[place] for place in self._targets]
        totals = self._frames.sum(axis=1)
        busiest = np.sort(np.argsort(-totals, kind="stable")[:_SENSORS])
        truth = [
            [None if np.isnan(value) else value for value in row] for row in self._truth.tolist()
        ]
        return {
            "round": self._rounds.tolist(),
            "truth": dict(zip(targets, truth, strict=True)),
            "answer": dict(zip(targets, self._answers.tolist(), strict=True)),
            "frames": {
                self._moments.names[place]: self._frames[place].tolist()
                for place in busiest
                if totals[place]
            },
            "rounds": self._length,
            "consecutive": self._consecutive,
        }


class SetAside:
    """The spells in which screening left a sensor out. One that has not ended has no `to_round`."""

    def __init__(self, sensors: Sequence[str]) -> None:
        self.screens = False
        self.spells: list[dict[str, Any]] = []
        self._sensors = sensors
        self._open: dict[int, dict[str, Any]] = {}

    def add(self, first_round: int, set_aside: BoolArray | None) -> None:
        if set_aside is None:
            return
        self.screens = True
        before = np.isin(np.arange(len(set_aside)), list(self._open))
        changes = np.diff(set_aside, axis=1, prepend=before[:, None])
        for offset, place in np.argwhere(changes.T).tolist():
            now = first_round + offset
            if place in self._open:
                self._open.pop(place)["to_round"] = now
            else:
                spell = {"sensor": self._sensors[place], "from_round": now, "to_round": None}
                self._open[place] = spell
                self.spells.append(spell)

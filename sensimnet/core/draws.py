"""A run's random numbers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensimnet.core.streams import Streams

_BLOCK = 256


class Draws:
    """Streams that go on from where they were left, each keyed by a purpose and a name."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._generators: dict[tuple[str, ...], np.random.Generator] = {}

    def stream(self, *names: str) -> np.random.Generator:
        """Return the one generator with these names."""
        if names not in self._generators:
            self._generators[names] = self._streams.get(*names)
        return self._generators[names]

    def seed(self, *names: str) -> int:
        """Return a number that depends on these names alone, however often it is asked for."""
        return int(self._streams.get(*names).integers(2**63))

    def singly(
        self, draw: Callable[[np.random.Generator, int], NDArray[Any]], *names: str
    ) -> Callable[[], Any]:
        """Return a function that gives one number a call, from blocks made by `draw(rng, size)`.

        A number drawn alone costs many times as much as one drawn in a block.

        >>> uniform = Draws(Streams(1)).singly(np.random.Generator.random, "loss", "mast")
        >>> [uniform(), uniform()] == Streams(1).get("loss", "mast").random(2).tolist()
        True
        """

        def blocks() -> Iterator[list[Any]]:
            while True:
                yield draw(self.stream(*names), _BLOCK).tolist()

        return itertools.chain.from_iterable(blocks()).__next__

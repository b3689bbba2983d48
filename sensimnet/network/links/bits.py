"""A digital link with no checksum: bits flip, and the fusion centre takes each by majority.

With equal protection, every frame holds one reading. With informed protection, each bit gets the
copies that it is worth: a node averages its readings, and deals the copies of that word's bits out
over its frames in turn. The fusion centre takes a bit that it never heard as a half.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.quantiser import Quantiser
from sensimnet.core.streams import Draws, Streams
from sensimnet.network.bursts import Bursts
from sensimnet.network.curves import Curves
from sensimnet.network.links.base import Carrier, FrameCode, LinkKind, Routes
from sensimnet.network.links.response import (
    Response,
    curves_of_moments,
    majority_response,
    moments_of,
    outvoted,
)
from sensimnet.network.spec import Node, Sensor

_MOST_FRAMES = 64  # Further frames stay blank. No bit has more than twice as many copies.
_FEW_FRAMES = 8  # Up to here, the choice allows for copies that are lost in one frame.
_POINTS = 16_384
_READINGS = np.array([1, 2, 4, 16, 256])  # Where the bits' moments are worked out.


class BitsLink(LinkKind):
    """A hop's distortion is its chance of flipping a bit."""

    averages = False

    @cached_property
    def _word_bits(self) -> int:
        return max(sensor.quantiser.bits for sensor in self.spec.sensors)

    def distortions(self, snr: FloatArray) -> FloatArray:
        given = np.array([node.bit_error_rate or 0.0 for node in self.spec.nodes])
        flip: FloatArray = self.spec.radio.bit_error_rate(snr) + given
        return flip

    def response(self, sensor: Sensor, distortions: FloatArray, most: int) -> Response:
        return majority_response(sensor, _route_flip(distortions), most)

    def replayed(
        self,
        sensor: Sensor,
        distortions: FloatArray,
        values: FloatArray,
        made: int,
        arrived: IntArray,
        rng: np.random.Generator,
    ) -> FloatArray:
        """A lone frame is drawn bit by bit, since a flipped bit is unlike any added noise."""
        if made > 1:
            return super().replayed(sensor, distortions, values, made, arrived, rng)
        quantiser = sensor.quantiser
        indices = np.arange(quantiser.bits)
        wrong, unsent = self._lone_chances(quantiser.bits, _route_flip(distortions))
        bits = quantiser.encode(values)[:, None] >> indices & 1
        heard = np.where(unsent, 0.5, bits ^ (rng.random(bits.shape) < wrong))
        return quantiser.decode(heard @ 2.0**indices)

    def _lone_chances(self, bits: int, flip: float) -> FloatArray:
        """Return the chance that each bit is wrong, and that it is unsent, from the lowest up."""
        return np.array([[flip], [0.0]])

    def carry(
        self, sensor: Sensor, payloads: FloatArray, distortions: FloatArray, draws: Draws
    ) -> FloatArray:
        rng = draws.stream("flips of sensor", sensor.name)
        words = payloads.astype(int)
        for flip in distortions[distortions > 0].tolist():
            words ^= _masks(rng, words.size, sensor.quantiser.bits, flip).reshape(words.shape)
        return words.astype(float)

    def carrier(self, node: Node, distortion: float, draws: Draws) -> Carrier | None:
        if not distortion:
            return None
        masks = partial(_masks, bits=self._word_bits, flip=distortion)
        mask = draws.singly(masks, "flips of link", node.name)
        return lambda sensor, payload: float(int(payload) ^ mask() & sensor.quantiser.top)

    def combine(
        self, sensor: Sensor, rounds: IntArray, payloads: FloatArray, frames: IntArray, draws: Draws
    ) -> FloatArray:
        quantiser = sensor.quantiser
        words = payloads.astype(int)
        coins = draws.stream("ties", sensor.name).integers(quantiser.top + 1, size=len(frames))
        levels = np.zeros_like(frames)
        for bit in range(quantiser.bits):
            ones = np.bincount(rounds, words >> bit & 1, len(frames))
            # The coin is half a vote, so it decides ties and nothing else.
            levels |= (2 * ones + (coins >> bit & 1) > frames).astype(int) << bit
        return quantiser.decode(levels)


def _route_flip(distortions: FloatArray) -> float:
    """Return the chance that a route's hops flip a bit an odd number of times."""
    return float((1 - (1 - 2 * distortions).prod()) / 2)


def _masks(rng: np.random.Generator, size: int, bits: int, flip: float) -> IntArray:
    """Return words of `bits` bits, each of which is 1 with chance `flip`."""
    return (rng.random((size, bits)) < flip) @ (1 << np.arange(bits))


@dataclass(frozen=True, eq=False)
class _OnRoute(Response):
    """A response that keeps its route's `flip`, since under another loss the copies differ."""

    flip: float


class InformedBitsLink(BitsLink):
    """A `bits` link with informed protection."""

    def response(self, sensor: Sensor, distortions: FloatArray, most: int) -> Response:
        return _response(sensor, _route_flip(distortions), (1.0,) * most)

    def is_exact(self, sensor: Sensor) -> bool:
        """Correlated sensors may lose their low bits alike, which no curve can hold."""
        return False

    def curves(self, responses: Sequence[Response], delivery: FloatArray, bursts: Bursts) -> Curves:
        heard = bursts.heard(delivery, len(responses[0].bias))
        lossy = []
        for index, (sensor, response) in enumerate(zip(self.spec.sensors, responses, strict=True)):
            assert isinstance(response, _OnRoute)
            shares = _frame_delivery(delivery[index], heard[index])
            lossy.append(_response(sensor, response.flip, shares))
            if sensor.averaging == "node":  # Any number of readings is one frame.
                heard[index, 1:] = heard[index, 1]
        return curves_of_moments(self.spec.sensors, heard * moments_of(lossy))

    def _lone_chances(self, bits: int, flip: float) -> FloatArray:
        return _bit_fates(bits, 1, flip, 1.0)

    def code(self, routes: Routes, sensor: int, frames: int) -> FrameCode:
        own = self.spec.sensors[sensor]
        heard = routes.bursts[[sensor]].heard(routes.delivery[[sensor]], frames)[0]
        delivery = _frame_delivery(routes.delivery[sensor], heard)[-1]
        copies = best_copies(
            own.quantiser.bits, frames, _route_flip(routes.distortions(sensor)), delivery
        )
        return BitCopies(own.name, own.quantiser, frames, copies)


@dataclass(frozen=True, eq=False)
class BitCopies:
    """A word's copies in its frames. A frame's number stands above its bits, as in a header."""

    name: str
    quantiser: Quantiser
    frames: int
    copies: tuple[int, ...]  # From the top bit down.

    def pack(self, levels: FloatArray, draws: Draws) -> FloatArray:
        """Return (frames, rounds). They leave in a random order, so any is as likely to be lost."""
        words = levels.astype(int)
        packed = np.zeros((self.frames, len(words)), dtype=int)
        for slot, held in enumerate(self._held.T):
            packed |= (words >> held[:, None] & 1) << slot
        packed |= np.arange(self.frames)[:, None] << self.quantiser.bits
        return draws.stream("order of frames", self.name).permuted(packed, axis=0).astype(float)

    def combine(
        self, rounds: IntArray, payloads: FloatArray, frames: IntArray, draws: Draws
    ) -> FloatArray:
        bits = self.quantiser.bits
        words = payloads.astype(int)
        lead, heard = np.zeros((2, len(frames) * (bits + 1)))
        for slot, held in enumerate(self._held.T):
            cell = rounds * (bits + 1) + held[words >> bits]
            lead += np.bincount(cell, 2 * (words >> slot & 1) - 1, len(lead))
            heard += np.bincount(cell, None, len(lead))
        coins = draws.stream("ties", self.name).random(len(lead)) - 0.5
        decided = np.where(heard > 0, lead + coins > 0, 0.5).reshape(len(frames), -1)
        return self.quantiser.decode(decided[:, :bits] @ 2.0 ** np.arange(bits))

    @cached_property
    def _held(self) -> IntArray:
        """The bit that each slot of each frame holds, or `bits` for a blank."""
        bits = self.quantiser.bits
        used = min(self.frames, _MOST_FRAMES)
        dealt = np.arange(bits)[::-1].repeat(self.copies)
        dealt = np.pad(dealt, (0, used * bits - len(dealt)), constant_values=bits)
        blank = (0, self.frames - used), (0, 0)
        return np.pad(dealt.reshape(bits, used).T, blank, constant_values=bits)


def best_copies(bits: int, frames: int, flip: float, delivery: float = 1.0) -> tuple[int, ...]:
    """Return each bit's copies, from the top one down, for the least error in a uniform value.

    A wrong bit b costs 4^b, and one that is never heard a quarter of that. Dynamic programming
    shares out the frames' slots exactly.

    >>> best_copies(bits=8, frames=3, flip=0.1)
    (9, 7, 5, 3, 0, 0, 0, 0)
    """
    # Rounding lets routes that are alike share their tables.
    frames = min(frames, _MOST_FRAMES)
    flip = max(round(flip, 6), 1e-6)
    delivery = round(delivery, 2)
    alike = frames if delivery < 1 and frames <= _FEW_FRAMES else _MOST_FRAMES
    taken = _best_shares(bits, alike, flip, delivery)
    left = frames * bits
    copies = []
    for bit in reversed(range(bits)):
        copies.append(int(taken[bit, left]))
        left -= copies[-1]
    return tuple(copies)


@lru_cache(maxsize=4096)
def _best_shares(bits: int, frames: int, flip: float, delivery: float) -> NDArray[np.uint8]:
    """Return the copies of bit b, when it and those below it have so many slots."""
    indices = np.arange(frames * bits + 1)
    copies = indices[: 2 * _MOST_FRAMES]
    wrong, unheard = _error_chances(frames, flip, delivery)
    error = (wrong + unheard / 4)[copies]
    least = np.zeros(len(indices))
    rest = indices[:, None] - copies
    taken = np.zeros((bits, len(indices)), dtype=np.uint8)
    for bit in range(bits):
        totals = np.where(rest >= 0, least[rest.clip(0)] + 4.0**bit * error, np.inf)
        taken[bit], least = totals.argmin(axis=1), totals.min(axis=1)
    return taken


@lru_cache(maxsize=4096)
def _error_chances(frames: int, flip: float, delivery: float) -> FloatArray:
    """Return the chance that a bit is wrong, and unheard, by its copies, if any frame arrives."""
    from scipy.special import comb

    copies = np.arange(2 * _MOST_FRAMES)
    by_heard = np.stack([outvoted(copies.clip(1), flip) * (copies > 0), copies == 0])
    if delivery >= 1:
        return by_heard
    delivery = max(delivery, 1e-9)
    got = np.arange(frames + 1)
    arrive = (
        comb(got[:, None], got) * delivery**got * (1 - delivery) ** (got[:, None] - got).clip(0)
    )
    fates = np.zeros_like(by_heard)
    for count in copies.tolist():
        each, more = divmod(count, frames)  # Every frame holds `each`, and `more` hold one more.
        chance = np.outer(arrive[more, : more + 1], arrive[frames - more, : frames - more + 1])
        chance[0, 0] = 0
        heard = (each + 1) * got[: more + 1, None] + each * got[: frames - more + 1]
        heard_chances = np.bincount(heard.ravel(), chance.ravel(), len(copies))
        fates[:, count] = by_heard @ heard_chances / chance.sum()
    return fates


def _bit_fates(bits: int, frames: int, flip: float, delivery: float) -> FloatArray:
    """Return `_error_chances` for the best copies of each bit, from the lowest up."""
    copies = best_copies(bits, frames, flip, delivery)
    return _error_chances(frames, flip, delivery)[:, copies[::-1]]


def _frame_delivery(delivery: float, heard: FloatArray) -> tuple[float, ...]:
    """Return, for 1, 2, ... frames, the delivery in the rounds that no bad burst takes whole."""
    alone = 1 - (1 - delivery) ** np.arange(1, len(heard))
    shares = delivery * alone / np.maximum(heard[1:], 1e-300)
    return tuple(shares.clip(max=1).round(3).tolist())


@lru_cache(maxsize=1024)
def _response(sensor: Sensor, flip: float, delivery: tuple[float, ...]) -> _OnRoute:
    """Return the response for 1, 2, ... readings, of which some frame arrives.

    Given the word, the estimate's mean is linear in its bits, each shrunk by its chance of harm.
    """
    quantiser = sensor.quantiser
    counts = np.arange(1, len(delivery) + 1)
    frames = [min(sensor.frames(count), _MOST_FRAMES) for count in counts.tolist()]
    fates = {
        count: _bit_fates(quantiser.bits, count, flip, delivery[count - 1]) for count in set(frames)
    }
    wrong, unheard = np.stack([fates[count] for count in frames], axis=1)
    kept = 1 - 2 * wrong - unheard
    worth = quantiser.step * 2.0 ** np.arange(quantiser.bits)
    # Noise between two that are known is taken as a mixture of them, of the same variance.
    mixture = [np.interp(-1 / counts, -1 / _READINGS, row) for row in np.eye(len(_READINGS))]
    mean, slope, scatter = (np.tensordot(mixture, each, (0, 0)) for each in _bit_moments(sensor))
    weights = kept * worth
    of_words = np.einsum("ka,kab,kb->k", weights, scatter, weights).clip(0)
    return _OnRoute(
        bias=np.vecdot(weights, mean) + (quantiser.low + quantiser.high) / 2 - sensor.mean,
        slope=np.vecdot(weights, slope),
        scatter=of_words + (1 - unheard - kept**2).clip(0) @ worth**2 / 4,
        flip=flip,
    )


@lru_cache(maxsize=1024)
def _bit_moments(sensor: Sensor) -> tuple[FloatArray, ...]:
    """Return the bits' means less a half, slopes on the true value, and what covariance is left."""
    from scipy.special import ndtri

    quantiser = sensor.quantiser
    values = sensor.typical_values
    rows = []
    assert values is not None
    x = np.tile(values - values.mean(), 2 * -(-_POINTS // (2 * len(values))))
    half = ndtri(0.5 + (np.arange(len(x) // 2) + 0.5) / len(x))
    half = Streams().get("integration points").permutation(half)
    for count in _READINGS.tolist():
        std = np.sqrt(sensor.offset_variance + sensor.noise_variance / count)
        words = quantiser.encode(sensor.mean + x + std * np.concatenate([half, -half]))
        bits = (words[:, None] >> np.arange(quantiser.bits) & 1) - 0.5
        slope = x @ bits / (x @ x or 1.0)
        left = bits - bits.mean(axis=0) - np.outer(x, slope)
        rows.append((bits.mean(axis=0), slope, left.T @ left / len(x)))
    return tuple(map(np.array, zip(*rows, strict=True)))

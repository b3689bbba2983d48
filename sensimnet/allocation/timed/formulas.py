"""Exact errors on drawn rows, for plans whose sending is fixed beforehand.

Each function returns the moments of the fusion centre's estimates and the targets, averaged over
a cycle of the plan once it has settled, or `None` where there is no formula within reach.
"""

from dataclasses import replace

import numpy as np

from sensimnet.allocation.timed.replay import Sent
from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.curves import Noise, averaging_curves
from sensimnet.core.moments import Moments, solve_covariance

_MOST_ROUNDS = 4000  # For up to 30 sensors; for more, fewer by their square.
_SETTLED = 1e-9


def held_moments(sent: Sent, noise: Noise) -> Moments | None:
    """Follow the covariances of true values, smoothed levels and held values, round by round."""
    moments, persistence = sent.replay.problem.moments, sent.replay.rows.persistence
    if persistence is None or sent.cycle is None:
        return None
    awake = np.flatnonzero(sent.replicas)
    count, rules = len(awake), [sent.rules[sensor] for sensor in awake]
    heard, reading, link = (each[awake] for each in arrival(sent.replicas, sent.frames, noise))
    smoothing = np.array([rule.smoothing for rule in rules])
    forgets = np.minimum(smoothing, np.where(heard > 0, heard, 1.0)).clip(max=1 - _SETTLED)
    turns = np.log(_SETTLED) / np.log1p(-forgets) + 1
    settling = int(np.max(turns * [rule.every for rule in rules], initial=1))
    if settling + sent.cycle > _rounds(count):
        return None

    true, level, held = (np.arange(count) + part * count for part in range(3))
    covariance = moments.covariance[np.ix_(awake, awake)]
    joint, mean = np.zeros((2, 3 * count, 3 * count))
    joint[:count, :count] = covariance

    def move(to: IntArray, towards: IntArray, share: FloatArray) -> None:
        joint[to] += share[:, None] * (joint[towards] - joint[to])
        joint[:, to] += share * (joint[:, towards] - joint[:, to])

    for now in range(-settling, sent.cycle):
        reads = sent.reads[awake, now % sent.cycle]
        joint[:count, count:] *= persistence
        joint[count:, :count] *= persistence
        if reads.any():
            move(level, true, reads * smoothing)
            joint[level, level] += reads * smoothing**2 * reading
            own = joint[held, held] + reads * heard * (
                joint[level, level] + link - joint[held, held]
            )
            move(held, level, reads * heard)
            joint[held, held] = own
        if now >= 0:
            mean += joint / sent.cycle
    return _of_estimates(moments, awake, mean[np.ix_(held, held)], mean[np.ix_(held, true)])


def filtered_moments(sent: Sent, noise: Noise, tracked: IntArray) -> Moments | None:
    """Follow the Riccati equation. With losses or smoothing the filter's error has no formula."""
    moments, persistence = sent.replay.problem.moments, sent.replay.rows.persistence
    heard = noise.delivery[sent.replicas > 0]
    plain = (heard >= 1 - _SETTLED).all() and all(rule.smoothing == 1 for rule in sent.rules)
    if persistence is None or sent.cycle is None or not plain:
        return None
    _, reading, link = arrival(sent.replicas, sent.frames, noise)
    variance, covariance = (reading + link)[tracked], moments.covariance[np.ix_(tracked, tracked)]
    error, last = covariance, np.full_like(covariance, np.inf)
    for _ in range(_rounds(len(tracked)) // sent.cycle):
        mean = np.zeros_like(covariance)
        for reads in sent.reads[tracked].T:
            error = covariance + persistence**2 * (error - covariance)
            if reads.any():
                observed = error[reads][:, reads] + np.diag(variance[reads])
                error = error - error[:, reads] @ solve_covariance(observed, error[reads])
            mean += error / sent.cycle
        if (np.abs(mean - last).diagonal() <= _SETTLED * covariance.diagonal()).all():
            return _of_estimates(moments, tracked, covariance - mean, covariance - mean)
        last = mean
    return None


def arrival(
    replicas: IntArray, frames: IntArray, noise: Noise
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the chance of being heard in a round that sends, and two variances of what is heard.

    The first is the noise in the mean of the readings. The second is what the link adds to that,
    by its own noise and by losing some of the frames.
    """
    none, each, frames = np.zeros(len(frames)), np.ones(len(frames)), frames.clip(1)
    curves = averaging_curves(none, each, none, noise.delivery.clip(0, 1), int(frames.max()))
    heard, variance = (
        table[np.arange(len(frames)), frames] for table in (curves.gain, curves.variance)
    )
    per_frame = np.where(heard > 0, variance, 0.0) * heard  # The mean of 1 / frames heard.
    link = noise.frame_variance * per_frame + noise.reading_variance * (per_frame - 1 / frames)
    return heard, noise.reading_variance / replicas.clip(1) + noise.offset_variance, link.clip(0)


def _rounds(sensors: int) -> int:
    return int(_MOST_ROUNDS * min(1, (30 / max(sensors, 1)) ** 2)) + 8


def _of_estimates(
    moments: Moments, sensors: IntArray, own: FloatArray, with_true: FloatArray
) -> Moments:
    """What these sensors' true values leave of a target is unrelated to them at any lag."""
    among = np.ix_(sensors, sensors)
    covariance, cross = np.zeros_like(moments.covariance), np.zeros_like(moments.cross)
    covariance[among] = own
    cross[sensors] = with_true @ solve_covariance(moments.covariance[among], moments.cross[sensors])
    return replace(moments, covariance=covariance, cross=cross)

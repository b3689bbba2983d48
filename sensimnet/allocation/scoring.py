"""The error of a finished plan on rows that it was not made from."""

import numpy as np

from sensimnet.allocation.closed_form import Delivered, noise_power
from sensimnet.allocation.prediction import under_load
from sensimnet.allocation.problem import Problem
from sensimnet.allocation.timed.given import independent_rows
from sensimnet.allocation.timed.replay import FixedReplay
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Plan
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams


def mse_on(problem: Problem, plan: Plan, moments: Moments, rows: Series | None = None) -> float:
    """Return the error to expect of a plan for `problem` on other rows, with noise and losses.

    `moments` are those of the rows' true values. With the `rows` themselves, missing readings
    count where they fell; without, as if by chance. A plan that remembers is replayed on them.
    """
    if plan.estimator and (plan.timed or (plan.estimator.remembers and rows is not None)):
        replay = FixedReplay(problem, rows or independent_rows(moments), Streams(repeat=1))
        sent = replay.send(plan.rules)
        return sent.mse(sent.heard(under_load(problem, sent.load).network.noise), plan.estimator)

    trained = problem.moments
    presence = kept = np.ones(len(trained.names)) if moments.presence is None else moments.presence
    if moments.presence is not None and rows is not None and not rows.noisy:
        moments = trained.of_rows(np.where(np.isnan(rows.x), trained.mean, rows.x), rows.y)
        kept = np.ones_like(presence)

    network, replicas = under_load(problem, plan.replicas).network, plan.replicas
    gain, variance, bias = Delivered.at(network.curves(max(int(replicas.max()), 1)), replicas)
    frames = np.where(network.costs.one_frame | network.costs.packed, replicas > 0, replicas)
    heard = 1 - (1 - network.noise.delivery) ** frames
    response = np.divide(gain, heard, out=np.zeros_like(gain), where=heard > 0)
    # What a silent round costs depends on how far the rows are from the training mean.
    silence = response**2 * heard * (1 - heard) * trained.covariance.diagonal()
    noise = presence * np.maximum(noise_power(gain, variance) - silence, 0.0)
    heard, gain, shift = heard * kept, gain * kept, moments.mean - trained.mean
    noise += response**2 * heard * (1 - heard) * (moments.covariance.diagonal() + shift**2)

    model = plan.model
    off = model.predict(trained.mean + presence * bias + gain * shift) - moments.target_means
    errors = moments.error_variance(model.matrix * gain) + model.matrix**2 @ noise + off**2
    return float(trained.target_weights @ errors)

"""Small networks and problems for the tests, and exhaustive search to check plans against."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.core.quantiser import UNLIMITED
from sensimnet.network.costs import Costs, Limit
from sensimnet.network.curves import Curves
from sensimnet.planning import Problem


@dataclass(frozen=True, eq=False)
class TableNetwork:
    """A network that is nothing but its tables."""

    table: Curves
    costs: Costs
    noise_variance: np.ndarray
    exact: bool = True

    def curves(self, most):
        assert most < self.table.gain.shape[1], "planning asked for more than any plan can have"
        return Curves(*(each[:, : most + 1] for each in vars(self.table).values()))

    @property
    def quantisers(self):
        return (UNLIMITED,) * len(self.noise_variance)

    def under_load(self, replicas):
        return self


@dataclass(frozen=True, eq=False)
class CrowdedNetwork:
    """The more frames a round has, the more of them are lost, and the more each costs."""

    idle: TableNetwork
    signal_variance: np.ndarray
    frames: int = 0
    exact: bool = False

    @property
    def noise_variance(self):
        return self.idle.noise_variance

    @property
    def costs(self):
        costs = self.idle.costs
        return replace(costs, frame_mj=costs.frame_mj * (1 + 0.05 * self.frames))

    def curves(self, most):
        delivery = np.full(len(self.signal_variance), 0.995**self.frames)
        return averaging_curves(
            self.signal_variance, self.noise_variance, 0 * delivery, delivery, most
        )

    @property
    def quantisers(self):
        return (UNLIMITED,) * len(self.noise_variance)

    def under_load(self, replicas):
        return replace(self, frames=int(replicas.sum()))


def tree_costs(home, parent, frame_mj, wake_mj=0.0, reading_mj=0.0, averaged=False):
    """Sensor j is on node `home[j]`, and node i sends to `parent[i]`: -1 is the fusion centre."""
    nodes, sensors = len(parent), len(home)
    carries = np.arange(nodes)[:, None] == np.asarray(home)
    serves = np.zeros_like(carries)
    for sensor, node in enumerate(home):
        while node >= 0:
            serves[node, sensor] = True
            node = parent[node]
    frames_mj = np.broadcast_to(frame_mj, nodes)[:, None] * (2.0 * serves - carries)
    frames_us = 800.0 * serves.sum(axis=0)
    averaged = np.broadcast_to(averaged, sensors)
    return Costs(
        nodes=tuple(f"n{node}" for node in range(nodes)),
        sleep_mj=np.full(nodes, 0.01),
        wake_mj=np.broadcast_to(wake_mj, nodes).astype(float),
        serves=serves,
        carries=carries,
        reading_mj=carries * np.asarray(reading_mj, dtype=float),
        frame_mj=frames_mj,
        empty_slot_mj=0 * frames_mj,
        frame_us=frames_us,
        one_frame=averaged,
        available_us=1e6,
        period_s=1.0,
        battery_mj=np.full(nodes, 2.7e7),
        self_discharge_mj=np.full(nodes, 0.005),
    )


def star_costs(frame_mj, wake_mj=0.0):
    return tree_costs(range(len(frame_mj)), [-1] * len(frame_mj), np.array(frame_mj), wake_mj)


def on_network(problem, costs=None, delivery=1.0, offset_variance=0.0, most=255):
    """Move a problem onto a network with these costs and losses."""
    each = np.ones(len(problem.names))
    table = averaging_curves(
        np.diag(problem.covariance),
        problem.noise_variance,
        offset_variance * each,
        delivery * each,
        most,
    )
    network = TableNetwork(table, costs or problem.costs, problem.noise_variance)
    return replace(problem, network=network, max_replicas=problem.max_replicas.clip(0, most))


def ragged(table, rng):
    """Curves that are neither convex nor monotone, with gains below 1 and a bias."""
    shape = table.gain.shape
    return Curves(
        table.gain * rng.uniform(0.6, 1, shape),
        table.variance * rng.uniform(0.5, 2, shape),
        rng.normal(0, 0.2, shape) * (table.gain > 0),
    )


def random_moments(rng, sensors):
    rank = rng.integers(1, sensors + 1) if rng.random() < 0.3 else sensors + 2
    root = rng.normal(size=(sensors, rank))
    if rng.random() < 0.1:
        root = np.eye(sensors)
    if rng.random() < 0.15:
        root[-1] = root[0] * rng.choice([0, 1])  # a constant column, or a duplicate
    units = 10 ** rng.uniform(-2, 2, sensors)
    coefficients = rng.normal(size=sensors) * (rng.random(sensors) > 0.1) / units
    return Moments.from_model(
        [f"x{j}" for j in range(sensors)],
        LinearModel(coefficients, 1.0),
        rng.normal(size=sensors) * units,
        root @ root.T * np.outer(units, units),
        rng.choice([0, 0.3]),
    )


def random_problem(seed, sensors=None, most=None):
    """A problem that mixes, by chance, everything that planning must cope with."""
    rng = np.random.default_rng(seed)
    sensors = sensors or int(rng.integers(1, 7))
    most = most or {1: 9, 2: 9, 3: 7, 4: 5, 5: 3, 6: 3}[sensors]

    def sometimes(chance, values, otherwise=0.0):
        return np.where((rng.random() < chance) & (rng.random(sensors) < 0.6), values, otherwise)

    moments = random_moments(rng, sensors)
    signal = np.diag(moments.covariance)
    noise = sometimes(0.25, 0.0, (signal + 1e-3) * 10 ** rng.uniform(-1.5, 0.7, sensors))
    offset = sometimes(0.3, signal * rng.uniform(0, 0.3, sensors))
    delivery = sometimes(0.5, rng.choice([0, 0.3, 0.6, 0.8, 0.95], sensors), 1.0)
    table = averaging_curves(signal, noise, offset, delivery, most)
    nodes = int(rng.integers(1, sensors + 3))
    relayed = rng.random() < 0.6
    costs = tree_costs(
        home=rng.integers(0, nodes, sensors),
        parent=[rng.integers(-1, node) if relayed else -1 for node in range(nodes)],
        frame_mj=rng.uniform(0.02, 0.08, nodes) if rng.random() < 0.6 else 0.04,
        wake_mj=rng.choice([0, 0.05, 0.3]),
        reading_mj=sometimes(0.4, rng.uniform(0, 0.1, sensors)),
        averaged=sometimes(0.3, True, False),
    )
    if rng.random() < 0.25:
        full_us = costs.channel_us(np.full(sensors, most))
        costs = replace(costs, available_us=rng.uniform(0.4, 0.8) * full_us)
    network = TableNetwork(ragged(table, rng) if rng.random() < 0.25 else table, costs, noise)
    highest = sometimes(0.4, rng.integers(0, most + 1, sensors), most)
    lowest = np.minimum(sometimes(0.2, rng.integers(0, 3, sensors), 0), highest)
    return Problem(moments, network, lowest, highest)


def wider_problem(seed):
    """A random problem with, by chance, several targets, optional nodes, and limits on air time."""
    problem, rng = random_problem(seed), np.random.default_rng([seed, 2])
    moments, costs, sensors = problem.moments, problem.costs, len(problem.names)
    if rng.random() < 0.7:  # The old target, and some of the sensors.
        mix = np.eye(sensors + 1)[[*range(sensors), sensors, *rng.integers(0, sensors, 2)]]
        mean = mix @ np.append(moments.mean, moments.target_mean)
        joint = mix @ moments.joint_covariance @ mix.T
        weights = rng.random(3) / (joint.diagonal()[sensors:] + 1e-3)
        moments = Moments.from_joint(problem.names, mean, joint, target_weights=weights)
    nodes = len(costs.nodes)
    costs = replace(costs, optional=rng.random(nodes) < rng.choice([0, 0.6]))
    if rng.random() < 0.3:
        words = 'keeps "{node}" on the air for {used:g} ms, and it may be {capacity:g}'
        once, most = rng.random(nodes), rng.uniform(3, 9, nodes)
        air = Limit(
            {"readings": 1.0 * costs.serves, "frames": 0.5 * costs.carries, "waking": once},
            most,
            words,
        )
        costs = replace(costs, limits=(air,))
    return replace(problem, moments=moments, network=replace(problem.network, costs=costs))


@dataclass(frozen=True)
class Exhaustive:
    """Every plan that fits in a period, scored without the package's own formulas."""

    plans: np.ndarray
    mse: np.ndarray
    energy_mj: np.ndarray
    lifetime_days: np.ndarray
    frames: np.ndarray
    nodes: np.ndarray

    @classmethod
    def of(cls, problem, all_optional=False):
        limits = zip(problem.min_replicas, problem.max_replicas + 1, strict=True)
        plans = np.array(list(itertools.product(*itertools.starmap(range, limits))))
        costs, awake = problem.network.costs, plans > 0
        made = np.where(costs.one_frame, awake, plans)
        needed = awake @ costs.serves.T
        installed = needed | ~np.logical_or(costs.optional, all_optional)
        node_mj = costs.sleep_mj * installed + costs.wake_mj * needed
        node_mj = node_mj + made @ costs.frame_mj.T + plans @ costs.reading_mj.T
        days = costs.battery_mj / (node_mj + costs.self_discharge_mj) * costs.period_s / 86_400
        fit = made @ costs.frame_us <= costs.available_us
        for each in costs.limits:
            used = plans @ each.per["readings"].T + made @ each.per["frames"].T
            used += needed * each.per["waking"]
            fit &= (used <= each.capacity).all(1)
        frames = made.sum(1)
        days = np.where(installed, days, np.inf).min(1)
        figures = node_mj.sum(1), days, frames, installed.sum(1)
        return cls(plans[fit], _refitted_mse(problem, plans[fit]), *(each[fit] for each in figures))

    def within(self, budget):
        """Which plans keep to the budget."""
        slack = 1 + 1e-11
        allowed = self.lifetime_days * slack >= (budget.lifetime_days or 0)
        if budget.nodes is not None:
            allowed &= self.nodes <= budget.nodes
        if budget.kind == "lifetime_days":
            return allowed & (self.lifetime_days * slack >= budget.value)
        spent = {"replicas": self.plans.sum(1), "energy_mj": self.energy_mj, "target_mse": self.mse}
        spent |= {"frames": self.frames, "nodes": self.nodes}
        return allowed & (spent[budget.kind] <= budget.value * slack)


def _refitted_mse(problem, plans):
    moments, sensors = problem.moments, np.arange(plans.shape[1])
    variance = problem.network.curves(int(problem.max_replicas.max())).variance[sensors, plans]
    total = np.diag(moments.covariance) + variance
    scale = 1 / np.sqrt(np.where(total > 0, total, np.inf))  # 0 for a silent sensor
    observed = moments.covariance * scale[:, :, None] * scale[:, None, :]
    observed[:, sensors, sensors] = 1
    values, vectors = np.linalg.eigh(observed)
    along = np.einsum("jt,pj,pjk->pkt", moments.cross_matrix, scale, vectors)
    power = along**2 @ moments.target_weights
    explained = (power / np.where(values > 1e-12, values, np.inf)).sum(axis=1)
    return (moments.target_variance - explained).clip(0)


def random_field(sensors, seed):
    """Sensors at random points of the unit square, whose correlation falls with distance."""
    rng = np.random.default_rng(seed)
    points = rng.random((sensors, 2))
    return Problem.from_model(
        rng.normal(size=sensors) / np.sqrt(sensors),
        noise_variance=np.exp(rng.uniform(np.log(0.1), np.log(5), sensors)),
        covariance=4 * np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 0.3),
        residual_variance=0.05,
    )


def averaging_curves(signal_variance, noise_variance, offset_variance, delivery, most):
    """Return the curves of averaging the M of k replicas that arrive, each with chance `delivery`.

    The gain is g = P(M > 0), and the variance is
    (signal (1 - g) + offset) / g + noise E[1/M; M > 0] / g².
    """
    replicas = np.arange(1, most + 1)
    with np.errstate(divide="ignore"):
        gain = -np.expm1(np.log1p(-delivery)[:, None] * replicas)
    inverse_count = np.empty_like(gain)
    running = np.zeros_like(delivery)
    for k in range(1, most + 1):  # E[1/M; M > 0] obeys h(k) = (1 - p) h(k - 1) + g(k) / k.
        running = inverse_count[:, k - 1] = (1 - delivery) * running + gain[:, k - 1] / k
    heard = gain > 1e-100
    safe = np.where(heard, gain, 1.0)
    variance = (
        signal_variance[:, None] * (1 - gain)
        + offset_variance[:, None]
        + noise_variance[:, None] * inverse_count / safe
    ) / safe
    asleep = ((0, 0), (1, 0))
    return Curves(
        gain=np.pad(np.where(heard, gain, 0.0), asleep),
        variance=np.pad(np.where(heard, variance, np.inf), asleep, constant_values=np.inf),
        bias=np.zeros((len(delivery), most + 1)),
    )

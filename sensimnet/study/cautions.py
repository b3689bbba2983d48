"""What a user should know before trusting a study's figures."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from sensimnet.core.errors import listed
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import FEWEST_BLOCKS, LEAST_BLOCK_ROWS
from sensimnet.scenario.schema.data import MeanTargetKeys
from sensimnet.scenario.unused import unused_keys
from sensimnet.scenario.world import PERIOD_TOLERANCE
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.results import PlanRow, RunRow

_MOST_NODES = 10
_OVER_BUDGET = 1.01
_WEAK_DELIVERY = 0.8


def about_scenario(experiments: Sequence[Experiment], learning: bool = False) -> list[str]:
    """Warn of the files' quirks, keys that apply nowhere in the sweep, and unreachable nodes."""
    warnings = [
        text
        for each in experiments
        for text in (*each.built.warnings, *each.site.warnings, *_about_keys(each))
    ]
    warnings += unused_keys(experiments, learning)
    return list(dict.fromkeys(warnings + _unreachable(experiments, learning)))


def about_rows(planned: Mapping[PlannedCell, Experiment], rows: Sequence[PlanRow]) -> list[str]:
    """Warn of what the compared plans show: each at the first cell that has it.

    What is wrong with the recommendation itself is said in its contradiction.
    """
    warnings: list[str] = []
    for about in (_short_period, _nothing_to_combine, _runs_flat):
        cells = zip(planned.values(), planned, rows, strict=True)
        warnings += islice(filter(None, (about(*each) for each in cells if each[1].plan)), 1)
    experiments = list(dict.fromkeys(planned.values()))
    return warnings + _over_budget(planned, rows) + _unreliable_intervals(experiments, rows)


def _about_keys(experiment: Experiment) -> Iterator[str]:
    """Warn of keys that make the figures mean something else than they seem to."""
    scenario = experiment.scenario
    spec = experiment.site.spec
    step_s = experiment.rows and experiment.rows.step_s
    period_s = scenario.run.period_s
    if experiment.timed and step_s and abs(period_s - step_s) > PERIOD_TOLERANCE * step_s:
        yield (
            f"run.period_s is {period_s:g}, but the log has a row every {step_s:g} s. A round is "
            "one row, so battery lives are for a faster or slower world. Leave run.period_s out."
        )
    if scenario.fusion.recalibrate_rounds and isinstance(scenario.data.target, MeanTargetKeys):
        yield (
            "fusion.recalibrate_rounds takes data.target, a mean of columns, as measured exactly. "
            "In the field that needs a reference instrument, whose energy is not counted."
        )
    as_logged = experiment.timed and scenario.data.noise_included and experiment.rows
    if as_logged and any(rule.replicas > 1 for plan in experiment.given for rule in plan.rules):
        yield (
            "Under data.noise_included the logged value is a round's one reading, so a plan with "
            "more replicas gains nothing by them."
        )
    only_timed = (
        experiment.budgets
        and not experiment.given
        and all(each.timed for each in experiment.policies)
    )
    if only_timed and (
        scenario.fusion.fill == "refit" or (scenario.model and scenario.model.coefficients)
    ):
        yield (
            'fusion.fill = "refit" and model.coefficients cannot apply to a timed policy, which '
            "fits its own model, and holds or filters what it last heard."
        )
    wild = [
        sensor.name
        for sensor in spec.sensors
        if sensor.noise_shape == "student"
        and (spec.combine == "mean" or sensor.averaging == "node")
        # A narrow range clips the tails.
        if 0 < 200 * sensor.noise_variance**0.5 < sensor.quantiser.high - sensor.quantiser.low
    ]
    if wild and not as_logged:
        yield (
            f"A mean of Student noise ({listed(wild)}) has rare, huge errors, so a run usually "
            "shows less than the true MSE, with too narrow an interval. Trust the prediction."
        )


def notes(experiments: Sequence[Experiment]) -> list[str]:
    """Say what is worth knowing and is no fault."""
    training = experiments[0].built.training
    said = list(_weak_links(experiments))
    if training and len(training) < (needed := FEWEST_BLOCKS * LEAST_BLOCK_ROWS):
        said.append(
            f"{len(training)} training rows are too few for a backtest, which needs {needed}, so "
            "there is no expected error and the choice goes by the prediction."
        )
    return said


def overspent(row: RunRow, budget: Budget) -> list[tuple[float, str]]:
    """Return each limit that a run passed by more than its noise: how many times, and in words."""
    over = []
    limit = budget.value
    days = row.lifetime_days
    if budget.kind == "frames" and (frames := row.frames_per_round):
        over.append((frames / limit, f"makes {frames:.3g} frames a round, for {limit:g} allowed"))
    if budget.kind == "energy_mj" and (energy_mj := row.live_energy_mj):
        sleep_mj = row.sleep_mj or 0
        times = (energy_mj - sleep_mj) / max(limit - sleep_mj, 1e-300)
        over.append((times, f"takes {energy_mj:.7g} mJ a round, for {limit:g} allowed"))
    if (asked := budget.least_days) and days and not row.harvests:
        over.append((asked / days, f"lasts {days:,.0f} days, for {asked:,.0f} asked"))
    if (nodes := row.nodes_used or 0) > (budget.most_nodes or np.inf):
        over.append((np.inf, f"needs {nodes} nodes, for {budget.most_nodes} allowed"))
    return [each for each in over if each[0] > _OVER_BUDGET]


def _over_budget(planned: Mapping[PlannedCell, Experiment], rows: Sequence[PlanRow]) -> list[str]:
    """Warn where plans that send on change overspend on held-out rows, and name the worst."""
    over: list[tuple[float, str]] = []
    for (cell, experiment), row in zip(planned.items(), rows, strict=False):
        on_change = cell.plan and not all(rule.fixed for rule in cell.plan.rules)
        judged = experiment.data.test_rows and not experiment.scenario.faults and not cell.given
        if on_change and judged and isinstance(row, RunRow):
            over += [
                (times, f"{cell.label} {words}") for times, words in overspent(row, cell.budget)
            ]
    if not over:
        return []
    others = f", the worst of {len(over)} cases" * (len(over) > 1)
    return [
        f"The held-out rows exceed the budget: {max(over)[1]}{others}. A budget is met on the "
        "training rows, and the later ones change more. Leave a margin if it must hold."
    ]


def _unreliable_intervals(experiments: Iterable[Experiment], rows: Sequence[PlanRow]) -> list[str]:
    """Warn where one run cannot give an interval, and no repeats stand in for it."""
    doubtful = [
        row.policy for row in rows if isinstance(row, RunRow) and row.mse_ci_reliable is False
    ]
    if not doubtful or any(row.repeat for row in rows):
        return []
    # Repeats meet the same rows, so they show nothing new of a log that holds its own noise.
    as_logged = all((log := each.world.passes.series) and log.noisy for each in experiments)
    hint = "Use a longer log" if as_logged else "Set run.repeats = 10, and read the summary's"
    return [
        f"The errors of {listed(dict.fromkeys(doubtful))} carry over for so long that one run's "
        f"interval cannot be trusted. {hint}."
    ]


def _short_period(experiment: Experiment, cell: PlannedCell, row: PlanRow) -> str | None:
    """Warn where the period, and not the budget, is what stops a plan."""
    replicas = cell.made.replicas
    spent = cell.budget.kind == "replicas" and replicas.sum() == cell.budget.value
    if spent or cell.made.timed or cell.repeat:
        return None
    costs = experiment.deployment(0).under_load(replicas).costs
    one_more_us = costs.frame_us * (costs.frames(replicas + 1) - costs.frames(replicas))
    if costs.channel_us(replicas) + one_more_us.min() <= costs.available_us:
        return None
    return (
        f"run.period_s = {costs.period_s:g} has no room for more frames than the "
        f"{replicas.sum():,} of {cell.policy}, whatever the budget. A longer period may give a "
        "better plan."
    )


def _nothing_to_combine(experiment: Experiment, cell: PlannedCell, row: PlanRow) -> str | None:
    """Warn where a node sends the mean of its readings, or has only one."""
    spec = experiment.deployment(0).spec  # The MAC may have the nodes average.
    alone = [
        sensor.name
        for sensor, rule, most in zip(
            spec.sensors, cell.made.rules, experiment.max_replicas, strict=True
        )
        if rule.replicas and (sensor.averaging == "node" or rule.one_frame or most == 1)
    ]
    if spec.combine == "mean" or not alone:
        return None
    return (
        f"fusion.combine has nothing to combine where {listed(alone)} send one frame a round: "
        "a lone reading, or several averaged on the node."
    )


def _runs_flat(experiment: Experiment, cell: PlannedCell, row: PlanRow) -> str | None:
    """Warn where a harvesting node runs flat, though the plan had to keep it going."""
    nodes = row.nodes if row.nodes and row.harvests else {}
    deaths = [(node.death_day, name) for name, node in nodes.items() if node.death_day is not None]
    day, name = min(deaths, default=(math.inf, ""))
    if day * _OVER_BUDGET >= (cell.budget.least_days or 0):
        return None
    return (
        f'Under {row.policy}, node "{name}" runs flat after {day:.3g} days, short of '
        "budget.lifetime_days. Plans get through the darkest stretch of the training rows, and the "
        "run was darker or busier. Plan with less harvest, or fit a larger store."
    )


def _weak_links(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Point out the weak links of a study's one network, where the user did not type them."""
    experiment = experiments[0]
    spec = experiment.site.spec
    one_network = len(experiments) == experiment.scenario.run.repeats == 1
    worked_out = spec.path_loss or spec.measured_delivery
    deployment = experiment.deployment(0)
    if not (one_network and worked_out) or deployment.mac.contends:
        return
    delivery = np.where(deployment.cut_off, 1.0, deployment.delivery)
    if delivery.min() < _WEAK_DELIVERY:
        hint = "A relay" if spec.acks else "network.acks = true, a relay"
        yield (
            f"Only {delivery.min():.0%} of the frames of node "
            f'"{spec.sensors[delivery.argmin()].node}" reach the fusion centre, the least of '
            f"any. The plans allow for that. {hint} or more transmit power would raise it."
        )


def _unreachable(experiments: Sequence[Experiment], learning: bool) -> list[str]:
    """Name the unreachable nodes of the first network that has any, and count the others."""
    networks = []
    for experiment in experiments:
        scenario = experiment.scenario
        drawn = scenario.network.layout or scenario.link.shadowing_db
        repeats = (scenario.learning if learning else scenario.run).repeats if drawn else 1
        networks += [experiment.deployment(repeat).unreachable() for repeat in range(repeats)]
    affected = list(filter(None, networks))
    named = affected[0] if affected else []
    if len(named) > _MOST_NODES:
        named[_MOST_NODES:] = [f"{len(named) - _MOST_NODES} more nodes are unreachable."]
    if affected and len(networks) > 1:
        named.append(
            f"{len(affected)} of the study's {len(networks)} networks have an unreachable node; "
            "those named are of the first."
        )
    return named

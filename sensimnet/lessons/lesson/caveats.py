"""What the lesson leaves out of a scenario, in plain sentences. Each is said only where true."""

from collections.abc import Iterator

import numpy as np

from sensimnet.lessons.lesson.case import MOST_REPLICAS, Case, own_budgets
from sensimnet.network import LINKS, Deployment
from sensimnet.report.words import counted, percent
from sensimnet.study.experiment import Experiment


def departures(case: Case, experiment: Experiment) -> list[str]:
    """Say where the sensors or the budget are not the scenario's own."""
    total = len(experiment.world.moments.names)
    budget = counted(case.replicas, "replica")
    if case.count < total:
        return [
            f"The scenario has {total:,} sensors, too many to hand replicas to. The lesson keeps "
            f"{case.count}, each chosen as the one that helps the others most, fits weights for "
            f"those alone, and gives them {budget}."
        ]
    if own_budgets(experiment, case.count):
        return []
    if not experiment.budgets:
        return [f"The scenario has no budget, so the lesson hands out {budget}."]
    if experiment.budgets[0].kind != "replicas":
        return [f"The scenario's budget is not in replicas, so the lesson hands out {budget}."]
    return [
        f"The scenario has no budget from {case.count + 1} to {MOST_REPLICAS} replicas, which "
        f"could be handed out one by one, so the lesson hands out {budget}."
    ]


def simplifications(case: Case, experiment: Experiment, network: Deployment) -> list[str]:
    """Say what the scenario has that the lesson's arithmetic does not."""
    return [*_of_links(case, network), *_of_sensors(case, experiment), *_of_run(experiment)]


def _of_links(case: Case, network: Deployment) -> Iterator[str]:
    kept = list(case.columns)
    if (lost := 1 - float(network.delivery[kept].min())) > 1e-9:
        yield (
            f"The scenario's links lose frames, at worst {percent(lost)} of a sensor's. "
            "Here none is lost."
        )
    if network.link_variance[kept].any():
        yield (
            "The links' noise is counted as part of each sensor's noise variance, except where a "
            "node averages before it sends: there it is left out."
            if any(network.spec.sensors[j].averaging == "node" for j in kept)
            else "The links' noise is counted as part of each sensor's noise variance."
        )
    if network.link.quantises and network.link.averages:
        yield "The scenario rounds each reading to fit a packet. Here nothing is rounded."
    if not network.link.averages:
        yield (
            "The scenario's links flip bits, and its fusion centre takes a vote on each bit. Here "
            "all the error of one reading is counted as noise, and replicas are averaged."
        )


def _of_sensors(case: Case, experiment: Experiment) -> Iterator[str]:
    kept, spec = list(case.columns), experiment.site.spec
    if LINKS[spec.link_kind].averages and any(spec.sensors[j].offset_variance for j in kept):
        yield "The scenario's sensors have offsets, which averaging cannot remove. Here none has."
    most = experiment.max_replicas[kept]
    if experiment.min_replicas[kept].any() or np.any(most < case.most_replicas):
        yield "The scenario limits the replicas of some sensors. The lesson ignores those limits."


def _of_run(experiment: Experiment) -> Iterator[str]:
    if experiment.run.faults:
        yield "The scenario's faults do not happen here."
    if experiment.sweep:
        yield "Of the scenario's sweep, the lesson takes the first point."
    if experiment.data.test_rows:
        yield "Errors are for the training rows. The rows held out for testing are not used."

"""What a scenario asks for: its budgets, its given plans, its model and the length of its run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from sensimnet.core.alarm import Alarm
from sensimnet.core.aliases import Fields
from sensimnet.core.by_name import find_name, spread, spread_all
from sensimnet.core.errors import InputError
from sensimnet.core.plan import RULE_KEYS
from sensimnet.core.sending import Rule
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.core.user_code import UserCode
from sensimnet.data.world import World
from sensimnet.estimators import FusionSettings
from sensimnet.estimators.trained import ModelSpec
from sensimnet.network import LINKS
from sensimnet.rules import ASLEEP, kind_named, read_rule, sending_rule
from sensimnet.rules.batched import MOST_DELAY
from sensimnet.scenario.objects import ScenarioObject
from sensimnet.scenario.schema import (
    BUDGET_TERMS,
    LearningKeys,
    PlanKeys,
    Scenario,
    StepKeys,
)
from sensimnet.scenario.schema.data import DataKeys, ModelKeys
from sensimnet.scenario.values import MAX_BUDGETS, MAX_ROUNDS, check_limit, is_set, spread_key

DEFAULT_ROUNDS = 10_000
DEFAULT_READINGS = 20_000
_BESIDE = ("lifetime_days", "nodes")


def budget_values(scenario: Scenario) -> tuple[str | None, list[Any], Fields]:
    """Return the kind of budget, its values, and the further limits that stand beside it."""
    given = {
        kind: _expand(kind, amounts)
        for kind, amounts in scenario.budget
        if amounts is not None and kind not in BUDGET_TERMS
    }
    if not given:
        return None, [], {}
    kind = max(given, key=lambda kind: (kind not in _BESIDE, len(given[kind])))
    values = given.pop(kind)
    # Loading has refused two rival kinds, so only those of `_BESIDE` are left.
    if any(len(limit) > 1 for limit in given.values()):
        raise InputError(
            "[budget] takes one kind, and beside it at most one value of lifetime_days and one of "
            "nodes. Keep one, or put the other in [sweep]."
        )
    return kind, values, {other: limit[0] for other, limit in given.items()}


def _expand(kind: str, amounts: Any) -> list[Any]:
    """List the values of one kind of budget, each once.

    >>> _expand("energy_mj", StepKeys(start=0.1, stop=0.3, step=0.1))
    [0.1, 0.2, 0.3]
    """
    if isinstance(amounts, StepKeys):
        # In decimal, as they were typed: in binary 0.1 + 2 × 0.1 is past 0.3.
        start, stop, step = (Decimal(repr(value)) for _, value in amounts)
        count = math.floor((stop - start) / step) + 1
        check_limit(count, MAX_BUDGETS, "budgets", f"Take a larger step in budget.{kind}.")
        amounts = [float(start + index * step) for index in range(count)]
        if not amounts:
            raise InputError(f"budget.{kind}: stop is below start. Swap them.")
    values = list(dict.fromkeys(amounts)) if isinstance(amounts, list) else [amounts]
    check_limit(len(values), MAX_BUDGETS, "budgets", f"Shorten budget.{kind}.")
    if kind in ("replicas", "nodes") and not all(value.is_integer() for value in values):
        raise InputError(f"budget.{kind} must be whole numbers. Round them.")
    return values


def budgets_of(scenario: Scenario, targets: Sequence[str]) -> Iterator[Fields]:
    """Yield the fields of each budget that the scenario asks for, checked against its targets."""
    keys = scenario.budget
    kind, values, beside = budget_values(scenario)
    for key in ("within", "delay_s") if alarm_of(scenario.data) else ():
        if getattr(keys, key):
            raise InputError(
                f"budget.{key} cannot stand beside an alarm, whose answer is a probability that "
                "is due at once. Remove the one or the other."
            )
    if keys.delay_s and kind in (None, "replicas"):
        raise InputError(
            "budget.delay_s stands beside a budget that timed policies take. Add one, such as "
            "budget.within, budget.match or budget.frames."
        )
    if keys.match and not scenario.plans:
        raise InputError(
            f'budget.match names the plan "{keys.match}", and there is no [plans] table. Add it: '
            f'[plans] "{keys.match}" = 1 sends every reading.'
        )
    delay = delay_rounds(scenario.run.period_s, keys.delay_s, "budget.delay_s")
    for value in values:
        budget = {"kind": kind, "value": value, "delay": delay} | beside
        if kind == "match":
            budget["value"] = find_name(value, list(scenario.plans), "budget.match", "plan")
        if kind == "within":
            budget["within"] = tuple(spread_all(value, targets, "budget.within", "target"))
            budget["within_share"] = keys.within_share
        yield budget


def delay_rounds(period_s: float, delay_s: float | None, key: str) -> int:
    """Return the rounds after which an answer is due."""
    delay = whole_rounds(period_s, delay_s, key)
    check_limit(delay, MOST_DELAY, "rounds of delay", f"Lower {key}.")
    return delay


def whole_rounds(period_s: float, duration_s: float | None, key: str) -> int:
    """Return the whole rounds that fit in a key's duration, or 0 if it gives none."""
    rounds = round((duration_s or 0) * 1e6) // round(period_s * 1e6)
    if duration_s and not rounds:
        raise InputError(
            f"{key} is shorter than one period, and a round comes only every {period_s:g} s "
            "(run.period_s). Raise it."
        )
    return rounds


def run_rounds(scenario: Scenario) -> int:
    """Return the number of rounds: for `run.days`, the whole periods that fit."""
    rounds = whole_rounds(
        scenario.run.period_s, (scenario.run.days or 0) * SECONDS_PER_DAY, "run.days"
    )
    check_limit(rounds, MAX_ROUNDS, "rounds", "Lower run.days, or lengthen run.period_s.")
    return rounds or scenario.run.rounds or DEFAULT_ROUNDS


def learning_readings(learning: LearningKeys) -> int | None:
    """Return the learners' budget of readings, unless their budget is energy."""
    return None if learning.total_energy_mj else learning.readings or DEFAULT_READINGS


def has_timed_plan(scenario: Scenario) -> bool:
    """Tell whether one of `[plans]` sets a key that makes a plan timed."""
    return any(
        is_set(plan, key)
        for plan in scenario.plans.values()
        if isinstance(plan, PlanKeys)
        for key in ("rule", *RULE_KEYS)
    )


def plan_rules(scenario: Scenario, name: str, sensors: Sequence[str]) -> tuple[Rule, ...]:
    """Return each sensor's rule in one plan. A heartbeat is for the sensors with a threshold."""
    plan = scenario.plans[name]
    key = f"plans.{name}"
    if not isinstance(plan, PlanKeys):
        if isinstance(plan, Mapping) and (set(plan) - set(sensors)) & set(RULE_KEYS):
            raise InputError(
                f"{key} says when to send, but not how many readings. Add replicas = 1."
            )
        return tuple(sending_rule(count) for count in spread(plan, sensors, key, 0))
    if plan.rule is not None:
        return tuple(_named_rules(plan, key, sensors))
    settings = zip(
        spread(plan.replicas, sensors, key, 0),
        *(spread_key(plan, f"{key}.{setting}", sensors) for setting in RULE_KEYS),
        strict=True,
    )
    rules = []
    for replicas, every, phase, smoothing, threshold, heartbeat in settings:
        beat = None if threshold is None and plan.threshold is not None else heartbeat
        rules.append(sending_rule(replicas, every, phase, smoothing, threshold, beat, where=key))
    return tuple(rules)


def _named_rules(plan: PlanKeys, key: str, sensors: Sequence[str]) -> Iterator[Rule]:
    """Yield each sensor's rule. Where kinds are mixed, each takes the settings that it has."""
    given = plan.model_dump(exclude_unset=True, exclude={"rule", "refit"})
    settings: dict[str, list[Any]] = {
        name: spread(value, sensors, f"{key}.{name}", None) for name, value in given.items()
    }
    settings["replicas"] = spread(plan.replicas, sensors, key, 0)
    kinds = [
        kind_named(name, key) for name in spread(plan.rule, sensors, f"{key}.rule", "replicas")
    ]
    known = {name for kind in kinds for name in kind.model_fields}
    for index, kind in enumerate(kinds):
        own = {
            name: values[index]
            for name, values in settings.items()
            if values[index] is not None and (name in kind.model_fields or name not in known)
        }
        yield read_rule(own | {"kind": kind.kind}, key) if own["replicas"] else ASLEEP


MOST_TARGETS = 10  # Each has a model of its own, in every plan that is tried.


def alarm_of(data: DataKeys) -> Alarm | None:
    """Return the alarm, if the scenario has one."""
    above = data.alarm_above
    below = data.alarm_below
    if above is not None and below is not None and below >= above:
        raise InputError(
            f"data.alarm_below ({below:g}) is not under data.alarm_above ({above:g}), so the alarm "
            "would always fire. Lower the one or raise the other."
        )
    return Alarm.of(above, below)


def model_of(scenario: Scenario) -> ModelSpec | None:
    """Return the model to fit, or `None` for the line."""
    keys = scenario.model or ModelKeys()
    alarm = alarm_of(scenario.data) is not None
    seed = scenario.run.seed
    if keys.estimator is None:
        if keys.kind == "linear":
            return ModelSpec("logistic", alarm, seed=seed) if alarm else None
        return ModelSpec(keys.kind, alarm, seed=seed)
    if not isinstance(keys.estimator, ScenarioObject):
        raise InputError(
            "model.estimator takes a scikit-learn estimator, which only a scenario built in Python "
            'can hold. In a file, write model.kind = "boosting".'
        )
    if keys.kind != "linear":
        raise InputError(
            f'model.estimator and model.kind = "{keys.kind}" are two models. Give one.'
        )
    return ModelSpec(type(keys.estimator.value).__name__, alarm, keys.estimator.value, seed)


def check_model(scenario: Scenario, world: World) -> None:
    """Refuse what a model or an alarm cannot do."""
    model = model_of(scenario)
    alarm = alarm_of(scenario.data)
    keys = scenario.model or ModelKeys()
    targets = len(world.moments.target_names)
    if model is None:
        if keys.intercept is not None and keys.coefficients is None:
            raise InputError(
                "model.coefficients is missing. Give it too, or remove model.intercept."
            )
        return
    asked = "model.estimator" if keys.estimator else "model.kind"
    if alarm:
        asked = " and ".join(
            f"data.alarm_{side}" for side, at in vars(alarm).items() if at is not None
        )
    if keys.coefficients is not None or keys.intercept is not None:
        raise InputError(
            f"model.coefficients and model.intercept are a line's, and {asked} asks for another "
            "model. Remove the one or the other."
        )
    if scenario.fusion.fill == "refit":
        raise InputError(
            f'fusion.fill = "refit" solves for a line in each round, so it cannot serve {asked}. '
            'Use "mean", "last" or "kalman": the model is trained on the losses that it will meet.'
        )
    if targets > (most := 1 if alarm else MOST_TARGETS):
        raise InputError(f"{asked} is for at most {most} of data.targets' {targets}. Name fewer.")
    if world.series is None and scenario.data.file is not None and scenario.data.noise_included:
        raise InputError(
            f"{asked} with data.noise_included replays the log in its own order. "
            'Set data.split = "time".'
        )
    if alarm:
        _check_alarm(scenario, alarm, model, world, asked)
    elif keys.estimator and _is_classifier(model.estimator):
        raise InputError(
            f"model.estimator is a {model.name}, which needs a target of yes or no. "
            "Add data.alarm_above or data.alarm_below, or give a regressor."
        )


def _is_classifier(estimator: object) -> bool:
    from sklearn.base import is_classifier

    try:
        return bool(is_classifier(estimator))
    except AttributeError:  # It has no tags, or is broken, and then fitting it will say how.
        return False


def _check_alarm(
    scenario: Scenario, alarm: Alarm, model: ModelSpec, world: World, asked: str
) -> None:
    """Refuse an alarm that cannot be learnt or answered. `asked` names its keys."""
    rows = world.sample or world.series
    assert rows is not None
    if len(np.unique(rows.y)) < 2:
        raise InputError(
            f'{asked}: "{world.moments.target_names[0]}" is {"always" if rows.y[0] else "never"} '
            f"{alarm} in the {len(rows):,} training rows, so nothing can learn when it is. "
            "Give a limit that some rows pass and some do not, or a longer log."
        )
    if scenario.fusion.recalibrate_rounds:
        raise InputError(
            f"fusion.recalibrate_rounds adds an offset to the answer, which under {asked} is a "
            "probability. Remove the one or the other."
        )
    if model.name == "logistic" and np.isfinite(alarm.quiet).all():
        raise InputError(
            f"{asked} make two limits, and a logistic model follows one. "
            'Set model.kind = "boosting".'
        )


def fusion_settings(scenario: Scenario) -> FusionSettings:
    """Return `[fusion]` for planning. A `fill` that is not given is left to each plan."""
    keys = scenario.fusion
    fill = keys.fill if "fill" in keys.model_fields_set else None
    return FusionSettings(fill, keys.recalibrate_rounds, keys.screen, model_of(scenario))


def combine_of(scenario: Scenario) -> str | UserCode:
    """Return `fusion.combine`, having checked it and `link.protection` against the link."""
    combine: str = scenario.fusion.combine
    kind = scenario.link.kind
    if scenario.link.protection == "informed" and kind != "bits":
        raise InputError(
            f'link.protection = "informed" is against flipped bits, which a "{kind}" link never '
            'delivers. Set link.kind = "bits".'
        )
    if combine != "mean" and not LINKS[kind].averages:
        raise InputError(
            f'fusion.combine cannot serve link.kind = "{kind}", which takes each bit by majority. '
            "Change the one or the other."
        )
    if isinstance(combine, ScenarioObject):
        return UserCode("Fusion function", combine.description, combine.value)
    return combine

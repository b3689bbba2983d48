"""The numbers and sentences of the lesson's seven steps.

For steps 3 to 6, Python works out a *frame* for each state: the texts and sizes to show. The page's
script only puts a frame in place. Steps 1, 2 and 7 have too many states to list, so they get the
case's numbers, and the script does their arithmetic.
"""

import math
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from sensimnet.api import Plan, Problem
from sensimnet.core.aliases import Fields
from sensimnet.core.arrays import FloatArray
from sensimnet.core.intervals import margin_95
from sensimnet.lessons.lesson_case import Case, significant_weights
from sensimnet.lessons.lesson_labels import against, reading_text, share, short, slider_stops
from sensimnet.report.words import NO_VALUE, agreeing, counted, names, number, percent, quoted

Frame = Fields

_WATCHED_ROUNDS = 24
_REACH = 3.5  # A scale runs this many standard deviations to either side of the truth.
_HISTOGRAM_BINS = 41
_RIVALS = ("uniform", "greedy", "joint")
_NO_PLAN = {"plan": "too few replicas", "error": NO_VALUE, "size": 0}
_EVERY_BUDGET_UP_TO = 16
_LARGER_BUDGETS = 8
_SENDING_ROUNDS = 200
_SWING_ROUNDS = 14  # About how long the made-up value of step 7 takes to change.


def playground_step(case: Case) -> Frame:
    """Steps 1 and 2: return the case's numbers, and the stops of each slider."""
    return {
        "weights": case.model.coefficients.tolist(),
        "noise": case.noise_variance.tolist(),
        "floor": case.floor,
        "replicas": case.replicas,
        "most_replicas": case.most_replicas,
        "weight_sliders": _sliders(case.model.coefficients, reach=2),
        "noise_sliders": _sliders(case.noise_variance, reach=16),
    }


def _sliders(own: FloatArray, reach: float) -> list[Frame]:
    """Give all sensors the same sizes to choose from, so that a student can make two alike."""
    sizes = np.abs(own)
    present = sizes[sizes > 0] if sizes.any() else np.ones(1)
    stops = slider_stops([*sizes, *(2 * sizes)], present.min() / reach, present.max() * reach)
    return [
        _slider(np.copysign(stops, value).tolist()) | {"start": stops.index(abs(value))}
        for value in own
    ]


def _slider(values: list[float]) -> Frame:
    return {"values": values, "labels": list(map(short, values))}


def rounds_step(case: Case) -> Frame:
    """Step 3: simulate uniform and the best plan, on the same rows and the same noise."""
    plans = {policy: case.plan(policy) for policy in ("uniform", "greedy")}
    spreads = np.sqrt([*case.noise_variance, case.error(plans["uniform"])])
    spreads[spreads == 0] = 1  # A scale needs a length, even where nothing varies.
    return {
        "count": len(case.rows),
        "reaches": [reading_text(_REACH * spread, 10 * spread) for spread in spreads],
        "plans": {policy: _simulated(case, plan, spreads) for policy, plan in plans.items()},
    }


def _simulated(case: Case, plan: Plan, spreads: FloatArray) -> Frame:
    """Add noise to each replica, average, and predict. Return frames to watch, and a tally.

    The page has a lane for each sensor, and a last one for the prediction. `spreads` has the
    standard deviation that sets each lane's scale.
    """
    rows = case.rows
    noise = [
        case.streams.get("lesson", name).normal(0, math.sqrt(variance), (count, len(rows))).T
        for name, variance, count in zip(
            case.names, case.noise_variance, plan.replicas, strict=True
        )
    ]
    averages = rows[:, :-1] + np.column_stack([replicas.mean(axis=1) for replicas in noise])
    estimates = np.column_stack([averages, case.model.predict(averages)])
    misses = estimates[:, -1] - rows[:, -1]

    def position(offset: float, spread: float) -> float:
        """Return where a value stands on a lane's scale, whose middle is the truth."""
        return share(offset / spread + _REACH, 2 * _REACH)

    def frame(index: int) -> Frame:
        lanes = [
            {
                "truth": reading_text(truth, spread),
                "estimate": reading_text(estimate, spread),
                "at": position(estimate - truth, spread),
            }
            for truth, estimate, spread in zip(rows[index], estimates[index], spreads, strict=True)
        ]
        return {
            "lanes": lanes,
            "dots": [
                [position(one, spreads[j]) for one in each[index]] for j, each in enumerate(noise)
            ],
            "says": f"Round {index + 1} of {_WATCHED_ROUNDS} predicts {lanes[-1]['estimate']} "
            f"where the truth is {lanes[-1]['truth']}: a miss of "
            f"{reading_text(abs(misses[index]), spreads[-1])}.",
        }

    scaled_misses = (misses / spreads[-1]).clip(-_REACH, _REACH)
    return _error_bar(case, plan) | {
        "frames": list(map(frame, range(min(_WATCHED_ROUNDS, len(rows))))),
        "histogram": np.histogram(scaled_misses, _HISTOGRAM_BINS, (-_REACH, _REACH))[0].tolist(),
        "simulated": number(case.without_rounding(float(np.mean(misses**2)))),
        "margin": number(case.without_rounding(float(margin_95(misses**2))), 2),
    }


def greedy_step(case: Case) -> list[Frame]:
    """Step 4: return a frame for each plan on greedy's way, from one replica each to its end."""
    plans = [case.plan("greedy", budget) for budget in range(case.count, case.replicas + 1)]
    first_gain = case.noise_errors.max() / 2  # All frames share a scale, so that a fall is seen.
    frames = []
    for plan, following in pairwise([*plans, plans[-1]]):
        replicas = plan.replicas.tolist()
        added = following.replicas - plan.replicas
        gains = case.noise_errors / (plan.replicas * (plan.replicas + 1))  # × (1/k − 1/(k + 1))
        left = case.replicas - sum(replicas)
        chosen = added.argmax()
        sensors = [
            {
                "replicas": count,
                "next": count + 1,
                "gain": number(gains[j]),
                "size": share(gains[j], first_gain),
                "chosen": bool(added[j]),
            }
            for j, count in enumerate(replicas)
        ]
        says = (
            f"The next replica goes to {quoted(case.names[chosen])}, "
            f"where it removes {number(gains[chosen])} of the error."
        )
        bar = _error_bar(case, plan, worst=case.error(plans[0]))
        frames.append(bar | {"left": left, "sensors": sensors, "says": says})
        if not added.any():
            break
    why = "The budget is spent"
    if left:
        why = f"No replica would help, so greedy stops with {counted(left, 'replica')} to spare"
    verdict = against(case.error(plan), case.error(case.plan("uniform")))
    frames[-1]["says"] = f"{why}. This plan has {verdict} uniform."
    return frames


def training_step(case: Case) -> Frame:
    """Step 5: return the sensor whose noise the student turns up, and a frame for each variance."""
    sensor = int(case.noise_errors.argmax()) if case.noise_errors.any() else case.strongest_sensor
    own = float(case.noise_variance[sensor])
    fixed = case.model.coefficients
    # The weight halves where the noise of the average equals the signal's own variance.
    halving = case.signal_variance[sensor] * (case.replicas - case.count + 1) or own or 1.0
    variances = slider_stops([own], halving / 100, 4 * max(halving, own))
    frames = []
    trained = []
    for variance in variances:
        noise = np.where(np.arange(case.count) == sensor, variance, case.noise_variance)
        noisier = replace(case, noise_variance=noise)
        plans = {policy: noisier.plan(policy) for policy in ("greedy", "joint")}
        trained.append(significant_weights(case.moments, plans["joint"].coefficients))
        change = weight_change(quoted(case.names[sensor]), fixed[sensor], trained[-1][sensor])
        verdict = against(case.error(plans["joint"]), case.error(plans["greedy"]))
        says = f"Training {change}. It gives {verdict} the fixed weights."
        frames.append(_error_bars(case, plans) | {"setting": short(variance), "says": says})
    widest = np.abs([fixed, *trained]).max(axis=0)
    for frame, weights in zip(frames, trained, strict=True):
        frame["fixed"] = _weight_bars(fixed, widest)
        frame["trained"] = _weight_bars(weights, widest)
    return {"sensor": sensor, "start": variances.index(own), "frames": frames}


def weight_change(name: str, fixed: float, trained: float) -> str:
    """Say what training does to a sensor's weight.

    >>> weight_change("A", 16, 12), weight_change("A", -2, -3)
    ('shrinks the weight of A by 25%', 'enlarges the weight of A by 50%')
    >>> weight_change("A", 1, -1)
    'changes the weight of A from 1 to −1'
    """
    if math.isclose(fixed, trained, rel_tol=1e-7):
        return f"leaves the weight of {name} as it was"
    if fixed * trained <= 0 or trained / fixed > 3:
        return f"changes the weight of {name} from {short(fixed)} to {short(trained)}"
    verb = "shrinks" if abs(trained) < abs(fixed) else "enlarges"
    return f"{verb} the weight of {name} by {percent(abs(trained / fixed - 1))}"


def _weight_bars(weights: FloatArray, widest: FloatArray) -> list[Frame]:
    return [
        {"weight": short(weight), "size": share(abs(weight), most)}
        for weight, most in zip(weights, widest, strict=True)
    ]


def sleep_step(case: Case) -> Frame:
    """Step 6: return the optimal plan at each budget, and the index of the lesson's own budget."""
    every = min(_EVERY_BUDGET_UP_TO, case.most_replicas)
    larger = np.linspace(every, case.most_replicas, _LARGER_BUDGETS + 1).round().astype(int)
    budgets = sorted({*range(1, every), *larger.tolist(), case.replicas})
    frames = [_sleep_frame(case, budget) for budget in budgets]
    start = budgets.index(case.replicas)

    # Point the student towards a budget at which something changes, if there is one.
    asleep = [sum(sensor["asleep"] for sensor in frame["sensors"]) for frame in frames]
    if asleep[start] > min(asleep[start:]):
        hint = "Raise the budget. At what point is a sleeping sensor worth waking?"
    elif asleep[start] < max(asleep[:start]):
        hint = "Lower the budget. Which sensor is the next to go to sleep?"
    else:
        hint = f"Move the budget from 1 to {budgets[-1]}, and watch the plan and its error."
    return {"start": start, "frames": frames, "hint": hint}


def _sleep_frame(case: Case, budget: int) -> Frame:
    plans = {policy: case.plan(policy, budget) for policy in _RIVALS if budget >= case.count}
    best = plans["optimal"] = case.plan("optimal", budget)
    weights = significant_weights(case.moments, best.coefficients)
    one_node = Problem.from_model([1], noise_variance=1)
    sensors = [
        {
            "replicas": count,
            "asleep": count == 0,
            "weight": short(weight),
            "energy": number(one_node.energy_mj(count), 3),
        }
        for count, weight in zip(best.replicas.tolist(), weights, strict=True)
    ]
    asleep = list(compress(case.names, best.replicas == 0))
    says = (
        f"{names(asleep)} {agreeing(asleep, 'sleeps', 'sleep')}" if asleep else "No sensor sleeps"
    )
    if joint := plans.get("joint"):
        says += (
            f". The {'optimal plan' if best.proved else 'best plan found'} has "
            f"{against(case.error(best), case.error(joint))} joint training, and uses "
            f"{number(best.predicted_energy_mj, 3)} mJ a round against "
            f"{number(joint.predicted_energy_mj, 3)}."
        )
    else:
        says += ": there are too few replicas for every sensor to have one."
    bars = dict.fromkeys(_RIVALS, _NO_PLAN) | _error_bars(case, plans)
    return bars | {"setting": counted(budget, "replica"), "sensors": sensors, "says": says}


def threshold_step(case: Case) -> Frame:
    """Step 7: return a made-up slow run of the strongest sensor, and the thresholds to try.

    Values are measured from the sensor's mean. The last threshold is beyond every reading, so the
    slider runs from sending in each round to sending once.
    """
    sensor = case.strongest_sensor
    rng = case.streams.get("lesson", "threshold")
    window = np.exp(-(np.linspace(-4, 4, 8 * _SWING_ROUNDS + 1) ** 2) / 2)
    wave = np.convolve(rng.standard_normal(_SENDING_ROUNDS + len(window) - 1), window, "valid")
    truth = math.sqrt(case.signal_variance[sensor]) * (wave - wave.mean()) / wave.std()
    readings = rng.normal(truth, math.sqrt(case.noise_variance[sensor]))
    farthest = np.abs(readings - readings[0]).max() or 1.0
    return _slider(slider_stops([], farthest / 100, 1.5 * farthest)) | {
        "sensor": sensor,
        "weight": case.model.coefficients[sensor],
        "truth": truth.tolist(),
        "readings": readings.tolist(),
    }


def _error_bars(case: Case, plans: dict[str, Plan]) -> Frame:
    """Return each plan's bar, on one scale."""
    worst = max(map(case.error, plans.values()))
    return {policy: _error_bar(case, plan, worst) for policy, plan in plans.items()}


def _error_bar(case: Case, plan: Plan, worst: float = 0.0) -> Frame:
    """Return a plan's replicas, its error, and its bar on a scale that ends at `worst`."""
    error = case.error(plan)
    replicas = ", ".join(map(str, plan.replicas))
    return {"plan": replicas, "error": number(error), "size": share(error, worst)}

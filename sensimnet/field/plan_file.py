"""Reading a plan file, which `Plan.save` writes. Each docstring is also in the JSON Schema."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import sensimnet.estimators  # noqa: F401 - It makes each kind of estimator known.
from sensimnet.core.aliases import Fields
from sensimnet.core.errors import InputError
from sensimnet.core.estimator import AnyEstimator
from sensimnet.core.files import refuse_newer
from sensimnet.core.installation import Amount, Installation, InstalledSensor
from sensimnet.core.plan import PREDICTIONS, RULE_KEYS, Plan
from sensimnet.core.quantiser import UNLIMITED
from sensimnet.core.sending import Rule
from sensimnet.core.stored import read
from sensimnet.core.upgrade import FILE_FORMAT, upgrade
from sensimnet.rules.kinds import kind_named, read_rule, sending_rule

_MOST_BYTES = 2**29
_CURE = "Export the plan again."


class InstalledPlan(Plan):
    """A plan that has left its study and knows its installation. Users know it as `sn.Plan`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan: as a table to a .csv, C to a .h, the decoder to a .js, and else JSON.

        The JSON is for `load_plan`, and for `sensimnet apply`, `export` and `serve`.
        """
        from sensimnet.field.forms import export_plan  # Its templates are slow to import.

        export_plan(self, Path(path))


class StoredSensor(InstalledSensor):
    replicas: int
    """The readings that it takes when it reads; 0 if it is not needed."""
    every: int = 1
    phase: int = 0
    """It reads in the rounds where (round - phase) mod every = 0."""
    smoothing: Any = 1.0
    threshold: Any = None
    heartbeat: int | None = None
    rule: str | None = None
    """The kind of its rule. By default, the simplest of ours that has these settings."""
    settings: Fields = Field({})
    """Any further settings that its kind has."""
    coefficient: float | list[float]
    """Its weight in the answer, or in each of several."""

    def read_rule(self) -> Rule:
        """Return its rule, or refuse a kind that is not loaded."""
        where = f'sensor "{self.sensor}"'
        given = self.model_dump(include={"replicas", *RULE_KEYS})
        if self.rule is None:
            return sending_rule(**given, where=where)
        own = kind_named(self.rule, where).model_fields
        # A setting that its kind lacks is refused, unless it is there only to fill its column.
        given = {key: value for key, value in given.items() if key in own or value not in (1, None)}
        return read_rule(given | self.settings | {"kind": self.rule}, where)


class PlanFile(Installation):
    """A sensimnet plan."""

    kind: Literal["export"]
    format: Literal[3]
    sensors: Annotated[list[StoredSensor], Field(min_length=1)]  # type: ignore[assignment]
    intercept: float | list[float]
    estimator: AnyEstimator
    """The fusion centre's numbers, by `kind`. One that wraps another has it as `inner`."""
    predicted_mse: Amount
    """On the training rows, like the other predictions."""
    predicted_energy_mj: Amount
    predicted_lifetime_days: Amount | None = None
    predicted_frames_per_round: Amount
    prediction_exact: bool = False
    mse_lower_bound: float | None = None
    energy_lower_bound_mj: float | None = None
    proved: bool = False


def load_plan_file(path: Path) -> InstalledPlan:
    """Return the plan in a file of any format so far."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes, so it is no plan. {_CURE}")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the plan.json of a run, or a file from "
            "`sensimnet plan --export FILE.json`."
        ) from error
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON ({error}). {_CURE}") from error
    return read_plan(stored, str(path))


def read_plan(stored: object, source: str = "The stored plan") -> InstalledPlan:
    """Return the plan that `Plan.to_dict` gave, or name what is wrong with it."""
    if not isinstance(stored, dict) or stored.get("kind") != "export":
        raise InputError(
            f"{source} is not a plan file. `sensimnet run` writes one as plan.json, and "
            "`sensimnet plan` with --export FILE.json."
        )
    refuse_newer(source, stored.get("format"), FILE_FORMAT)
    try:
        now = upgrade(stored)
        sensors = len(now["sensors"]) if isinstance(now.get("sensors"), list) else 0
        return _plan(read(PlanFile, now, "It", sensors=sensors))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _plan(file: PlanFile) -> InstalledPlan:
    _check_sizes(file)
    predictions: Fields = {"predicted_lifetime_days": np.inf}
    plan = InstalledPlan(
        sensors=tuple(sensor.sensor for sensor in file.sensors),
        quantisers=tuple(sensor.quantiser or UNLIMITED for sensor in file.sensors),
        **predictions | file.model_dump(include=set(PREDICTIONS), exclude_none=True),
        rules=tuple(sensor.read_rule() for sensor in file.sensors),
        estimator=file.estimator,
        installation=Installation.model_validate(file.model_dump(exclude={"estimator"})),
    )
    if not (
        np.array_equal(np.transpose([each.coefficient for each in file.sensors]), plan.coefficients)
        and np.array_equal(file.intercept, plan.intercept)
    ):
        raise InputError(f"the coefficients and intercept are not the estimator's. {_CURE}")
    return plan


def _check_sizes(file: PlanFile) -> None:
    """Refuse parts that are each well formed, and do not fit together."""
    names = Counter(sensor.sensor for sensor in file.sensors)
    targets = len(file.targets)
    by_target = (targets,) if targets > 1 else ()
    nodes = {node.node for node in file.nodes}
    training = file.training
    quantisers = [sensor.quantiser for sensor in file.sensors if sensor.quantiser]
    sound = {
        "sensors": max(names.values()) == 1,
        "targets": 0 < targets == len(set(file.targets)),
        "target_weights": file.target_weights is None
        or (len(file.target_weights) == targets and any(file.target_weights)),
        "within": set(file.within or ()) <= set(file.targets),
        "intercept": np.shape(file.intercept) == by_target,
        "coefficient": all(np.shape(each.coefficient) == by_target for each in file.sensors),
        "nodes": all(sensor.node in nodes for sensor in file.sensors),
        "quantiser": all(q.low < q.high and q.bits <= 8 * file.payload_bytes for q in quantisers),
        "training": training is None
        or (
            set(training.columns) <= {*names, *file.targets}
            and {len(training.mean), len(training.covariance), *map(len, training.covariance)}
            == {len(training.columns)}
        ),
    }
    for key, holds in sound.items():
        if not holds:
            raise InputError(f'"{key}" does not fit the rest of the plan. {_CURE}')

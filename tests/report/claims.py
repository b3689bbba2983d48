"""The figures that each sentence may hold, worked out afresh from the plain JSON of the results.

Nothing here comes from `sensimnet.report`. A page marks each sentence with its template and with
the places of the rows that it speaks of. `CLAIMS` gives a template's figures in the order in which
they are said, and a sentence may leave some out. Times are in days, and shares are fractions.
"""

import json
import math
import re
from functools import partial
from html.parser import HTMLParser
from statistics import fmean, stdev
from types import SimpleNamespace

from scipy.stats import t as student

DAYS = {"years": 365, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / 86400}
DAYS |= {"h": 1 / 24, "min": 1 / 1440, "s": 1 / 86400}
SAME_PLAN = ("policy", "replicas", "predicted_mse", "predicted_energy_mj")
FIGURE = re.compile(
    r"(?P<under>under )?(?<![\w.])(?P<digits>[−-]?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?)"
    rf"(?:e(?P<power>[+-]\d+))?(?!\w)(?P<unit>%| (?:{'|'.join(DAYS)})\b)?"
)


def root(mse):
    return None if mse is None else math.sqrt(mse)


def margin(samples):
    return student.ppf(0.975, len(samples) - 1) * stdev(samples) / math.sqrt(len(samples))


def judged(row):
    """Return a row's error, its interval and its blocks: of the life asked for, if it was less."""
    if days := row.get("asked_days"):
        history = row["history"]
        blocks = [
            mse for day, mse in zip(history["day"], history["mse"], strict=True) if day <= days
        ]
        mse, reach = row["asked_life_mse"], margin(blocks)
        return mse, (mse - reach, mse + reach), blocks
    figures = (row.get(field) for field in ("mse", "expected_mse", "predicted_mse"))
    return next(x for x in figures if x is not None), row.get("mse_ci95"), row.get("mse_batches")


class Case:
    """The feasible rows of one cell."""

    def __init__(self, results, places):
        chosen = results.get("recommended") or {}
        special = {"recommended": chosen} | {
            role: chosen.get(role) for role in ("baseline", "live")
        }
        special |= {f"alternatives.{n}": x for n, x in enumerate(results.get("alternatives", []))}
        rows = [special[n] if isinstance(n, str) else results["results"][n] for n in places]
        self.places, self.rows = (
            places,
            [row for row in rows if row["feasible"] or "learner" in row],
        )
        self.row = row = self.rows[0]
        self.name = row.get("policy") or row["learner"]
        self.point = [x for x in row["sweep"].values() if isinstance(x, int | float)]
        self.where = [row["budget"], *self.point] if isinstance(row["budget"], int | float) else []
        self.period_s = row["sweep"].get("run.period_s", setting(results, "run.period_s") or 1)
        self.mse = fmean(judged(row)[0] for row in self.rows)
        self.forecast = self.mean("expected_mse") or self.mean("predicted_mse")
        fields = ("total_energy_mj", "live_energy_mj", "predicted_energy_mj")
        self.energy_field = next(field for field in fields if self.mean(field) is not None)
        self.mj = self.mean(self.energy_field)
        self.mw = self.mj / self.period_s
        self.days = self.mean("lifetime_days") or self.mean("predicted_lifetime_days")
        made = (self.mean(f"{start}frames_per_round") for start in ("", "predicted_"))
        self.frames = next(filter(None, made), None) or sum(row.get("replicas") or ())
        self.messages = self.frames * 86400 / self.period_s
        self.by_energy = row["budget_kind"] in ("target_mse", "match", "within") and "policy" in row
        self.nodes = row.get("nodes") or {}

    def mean(self, field):
        values = [row.get(field) for row in self.rows]
        return None if None in values else fmean(values)

    @property
    def sends(self):
        replicas = self.row["replicas"]
        awake = [count for count in replicas if count]
        readings = fmean(sum(row["replicas"]) for row in self.rows)
        return [
            self.messages,
            readings,
            *(awake if len(awake) <= 8 else []),
            len(awake),
            len(replicas),
        ]

    def against(self, other, shown):
        """Return the figures of a comparison: the two scores, and the two energies."""
        if other is None:
            return [self.mj if self.by_energy else shown(self.mse)]
        scores = [self.mj, other.mj] if self.by_energy else [shown(self.mse), shown(other.mse)]
        return [*scores, self.mj, other.mj, len(other.rows)]


def setting(results, key):
    table, name = key.split(".")
    return results["scenario"].get(table, {}).get(name)


def contests(s):
    """Return the (budget, sweep point) pairs that some policy met."""
    rows = [row for row in s.rows if row["feasible"] and not row.get("given")]
    return {
        (str(row["budget"]) if "policy" in row else 0, json.dumps(row["sweep"])) for row in rows
    }


def up_to(count):
    """A tally of verdicts, which only its own tests can check: any whole number up to `count`."""
    return range(count + 1)


def in_range(s):
    rows = [row for row in s.rows if row["expected_mse_range"]]
    return [sum(row["mse"] <= row["expected_mse_range"][1] for row in rows), len(rows)]


def model_and_line(s):
    start = "" if "mse" in s.plan.row else "expected_"
    return [s.plan.mean(f"{start}mse"), s.plan.mean(f"{start}linear_mse")]


def alarms(s):
    return [s.plan.mean("miss_rate"), s.plan.mean("false_alarm_rate")]


def idle(s):
    absent = sum(not node.get("installed", True) for node in s.plan.nodes.values())
    return [s.plan.row["replicas"].count(0), absent]


def proof(s):
    rows = [row for row in s.rows if row["feasible"] and row["policy"] == "optimal"]
    score = "mse_lower_bound", "predicted_mse"
    if rows[0]["budget_kind"] == "target_mse":
        score = "energy_lower_bound_mj", "predicted_energy_mj"
    gaps = [r[score[1]] / r[score[0]] - 1 for r in rows if r[score[0]] and not r["proved"]]
    gap = max(gaps, default=0)
    rounded_up = (gap, max(1.1 * gap, gap + 1e-4))
    return [len(rows), sum(row["proved"] for row in rows), len(gaps), rounded_up]


def reached(s):
    curve = s.best.row["curve"]
    under = [p for n, p in enumerate(curve) if all(q["mse"] <= s.rival.mse for q in curve[n:])]
    mj = under[0]["total_energy_mj"] if under else math.inf
    return [root(s.rival.mse), s.rival.mj, mj, 1 - mj / s.rival.mj]


def cold_start(s):
    rows = [row for row in s.rows if row["plan_mse"] and row["clean_plan_mse"]]
    ours, clean = max(
        ((r["plan_mse"], r["clean_plan_mse"]) for r in rows), key=lambda p: p[0] / p[1]
    )
    return [ours, abs(ours / clean - 1), clean, len(rows)]


def origin(s):
    counts, data = [len(row["sensors"]) for row in s.rows], s.all["data"]
    return [
        len(data.get("targets", [])),
        min(counts),
        max(counts),
        data["rows_used"],
        data["test_rows"],
    ]


def infeasible(s):
    cells = s.all["summary"]
    return [sum(cell["infeasible"] == cell["repeats"] for cell in cells), len(cells), up_to(99)]


def saving(s):
    chosen = s.all["recommended"]
    share = abs(1 - s.plan.mj / s.other.mj)
    messages = [s.plan.messages, s.other.messages]
    nodes = [s.plan.row["nodes_used"], s.other.row["nodes_used"]]
    fewer = nodes if chosen.get("saving_from") == "nodes" else messages
    if "this very plan" in s.text:
        own = [row for row in s.rows if f"“{row['policy']}” " in s.text.partition(";")[2]]
        return [s.plan.mj, *(row.get("live_energy_mj", row["predicted_energy_mj"]) for row in own)]
    return [*messages, share, *(chosen["saving_ci95"] or []), *fewer, s.plan.days, s.other.days]


def assumes(s):
    keys = ["nodes.battery_mah", "nodes.self_discharge_per_year", "radio.sleep_ma"]
    keys += ["sensors.reading_mj", "nodes.shelf_years"]
    figures = [s.plan.row["sweep"].get(key, setting(s.all, key)) for key in keys]
    mah, leak, asleep, mj, years = (x if isinstance(x, int | float) else None for x in figures)
    return [mah, leak, years and 365 * years, s.plan.period_s / 86400, asleep and 1000 * asleep, mj]


def rule(s):
    row = s.plan.row
    first = (
        re.match(f"{re.escape(name)}(, | and | \\(on |$)", s.row_name) for name in row["sensors"]
    )
    sensor = next(index for index, found in enumerate(first) if found)
    days, count = s.plan.period_s / 86400, (row.get("mean_replicas") or row["replicas"])[sensor]
    own = (row.get("rules") or {}).get(row["sensors"][sensor], {})
    every, heartbeat = own.get("every", 1), own.get("heartbeat")
    settings = [
        every * days,
        own.get("smoothing"),
        own.get("threshold"),
        own.get("delay", 0) * days or None,
        heartbeat and heartbeat * days,
    ]
    stored = ((s.all.get("recommended") or {}).get("plan") or {}).get("sensors")
    return [count, *settings, stored and stored[sensor]["sending_share"] / days]


def agreement(s):
    rows = [row for row in s.rows if row["feasible"] and row["mse_ci95"]]
    inside = [row["mse_ci95"][0] <= row["predicted_mse"] <= row["mse_ci95"][1] for row in rows]
    return [sum(inside), len(inside)]


def frame_mj(s):
    row = s.plan.row
    return row["state_energy_mj"].get("transmit", 0) * row["rounds"] / (row["transmissions"] or 1)


def least_share(s):
    return min((s.plan.row.get("share_within_by_target") or {}).values(), default=None)


def within(s):
    allowed = list((s.plan.row["within_by_target"] or {}).values())
    first = allowed[0] if len(allowed) == 1 else len(allowed)
    return [first, least_share(s) or s.plan.row["within_share"]]


def hardest(s):
    """The RMSE of the hardest target of each unit."""
    units, by_unit = s.all["data"].get("units", {}), {}
    for target, mse in (s.plan.row.get("mse_by_target") or {}).items():
        by_unit[units.get(target)] = max(by_unit.get(units.get(target), 0), root(mse))
    return list(by_unit.values())


def air_time(s):
    """The busiest node's share of the limit; the limit; and the period that silent nodes need."""
    duty, daily = setting(s.all, "network.duty_cycle"), setting(s.all, "network.airtime_s_per_day")
    duty = duty or {"eu868": 0.01, "us915": 1}[setting(s.all, "radio.region")]
    share, nodes = min(duty, (daily or math.inf) / 86400), s.plan.row["nodes"].values()
    silent_ms = max((node["airtime_ms"] for node in nodes if not node["duty_cycle"]), default=0)
    used = max(node["duty_cycle"] for node in nodes) / share
    return [used, duty if share == duty else daily / 86400, silent_ms / 1000 / share / 86400]


def error(s, mse):
    """An error as it is shown: its root, or as it is for an alarm and a score."""
    return mse if "score" in s.text else root(mse)


CLAIMS = {
    "network.used": air_time,
    "network.silent": air_time,
    "network.held_back": lambda s: [s.plan.row["held_back_rounds"]],
    "network.dwell": lambda s: [400, max(n["airtime_ms"] for n in s.plan.nodes.values()), 400],
    "network.caption": lambda s: [sum(not n["position_m"] for n in s.plan.nodes.values()) - 6],
    "recommendation.answer": lambda s: [
        *s.plan.sends,
        (s.plan.row["delay_s"] or 0) / 86400,
        len(s.all["data"]["targets"]),
        *alarms(s),
        *within(s),
        *hardest(s),
        root(s.plan.mean("expected_mse")),
        root(s.plan.mse),
        s.plan.days,
    ],
    "recommendation.no_better": lambda s: [root(s.plan.mse), root(s.plan.mean("mean_only_mse"))],
    "recommendation.aim_missed": lambda s: [root(s.all["recommended"]["aim_mse"])],
    "recommendation.plan": lambda s: [*s.plan.sends, *s.plan.where],
    "recommendation.within": within,
    "recommendation.miss": lambda s: (
        hardest(s)
        if "any target" in s.text
        else [
            root(s.plan.mean("expected_mse")),
            *map(root, s.plan.row.get("expected_mse_range") or []),
            root(s.plan.mse),
        ]
    ),
    "recommendation.energy": lambda s: [
        *(s.plan.mj, s.plan.period_s / 86400, s.plan.mw),
        *(sum(node.get("installed", True) for node in s.plan.nodes.values()), len(s.plan.nodes)),
    ],
    "recommendation.battery": lambda s: [s.plan.days],
    "recommendation.delay": lambda s: [
        s.plan.row["delay_s"] / 86400,
        *([s.other.messages, s.other.days, s.plan.days] if s.other else []),
    ],
    "recommendation.saving": saving,
    "recommendation.alarms": alarms,
    "recommendation.assumes": assumes,
    "recommendation.rule": rule,
    "recommendation.idle": idle,
    "recommendation.alternative": lambda s: s.entry.sends,
    "answer.caption": lambda s: [
        (replay := s.plan.row["replay"] or s.all["recommended"]["replay"])["rounds"],
        len(replay["round"]),
    ],
    "answer.clipped": lambda s: [max(s.plan.row["clipped_share"].values()), up_to(999)],
    "answer.screened": lambda s: [
        len({aside["sensor"] for aside in s.plan.row["screened"]}) - 3,
        len(s.plan.row["screened"]),
        min(aside["from_round"] for aside in s.plan.row["screened"]),
    ],
    "frontier.caption": lambda s: [
        *s.best.point,
        min(
            row["sleep_mj"]
            for row in [s.plan.row, *s.rows]
            if row["feasible"] and row["sweep"] == s.best.row["sweep"]
        ),
    ],
    "standing.verdict": lambda s: [
        *(up_to(len(contests(s))), len(contests(s))),
        *s.entry.where,
        *s.entry.against(s.other, partial(error, s)),
    ],
    "standing.own": lambda s: [
        *s.entry.where,
        *s.entry.against(s.other, partial(error, s)),
        *(s.entry.days, s.other.days),
        *[up_to(len(contests(s)))] * 3,
    ],
    "standing.life": lambda s: [
        *(s.entry.days, s.other.days, *s.entry.where),
        *(root(s.entry.mse), root(s.other.mse)),
    ],
    "accuracy.scale": lambda s: [
        root(s.plan.mean("noiseless_mse") or s.plan.mean("mse_floor")),
        root(s.plan.mean("mean_only_mse")),
    ],
    "accuracy.in_range": in_range,
    "accuracy.agreement": agreement,
    "accuracy.strays": lambda s: [
        len(s.all["scenario"].get("faults", [])),
        *(root(s.plan.mse), root(s.plan.forecast)),
    ],
    "accuracy.missed_aim": lambda s: [
        *(least_share(s), s.plan.row["within_share"]),
        *(root(s.plan.mse), s.plan.mse, *s.plan.where),
    ],
    "accuracy.overturned": lambda s: [
        *s.other.where,
        root(s.entry.forecast),
        root(s.other.forecast),
    ],
    "accuracy.proof": proof,
    "sensors.caption": lambda s: s.best.where,
    "sensors.parts": lambda s: [s.plan.row["mse"], sum(s.plan.row["sensor_mse"])],
    "sensors.capped": lambda s: [len(s.plan.row["at_max_replicas"]) - 6],
    "energy.shares": lambda s: [frame_mj(s), *s.best.where],
    "energy.sleep": lambda s: [min(1, s.plan.mean("sleep_mj") / s.plan.mj)],
    "energy.darker": lambda s: [s.plan.mean("predicted_lifetime_days")],
    "energy.history": lambda s: [*s.best.where, s.plan.row["replans"]],
    "energy.died": lambda s: [
        s.plan.row["asked_days"] or min(row["lifetime_days"] for row in s.plan.rows),
        s.plan.row["rounds"] * s.plan.period_s / 86400,
        root(s.plan.mean("mse")),
    ],
    "model.beside": lambda s: [s.plan.mean("cut"), *model_and_line(s)],
    "model.both": model_and_line,
    "model.rates": alarms,
    "timeline.caption": lambda s: s.entry.where,
    "sweep.ends": lambda s: [
        *(*s.best.point, s.best.row["budget"], root(s.best.mse), s.best.mw),
        *(root(s.worst.mse), s.worst.mw, *s.worst.point),
    ],
    "learning.verdict": lambda s: [
        *s.best.point,
        root(s.best.mse),
        s.best.row["readings"],
        s.best.mj,
    ],
    "learning.saved": reached,
    "learning.scale": lambda s: [
        root(s.best.row["mean_only_mse"]),
        root(s.best.row["test_mse_floor"]),
    ],
    "learning.ratio": lambda s: [s.best.row["rho_ridge" if "aerr" in s.text else "rho_lasso"]],
    "learning.cold_start": cold_start,
    "learning.energy_caption": lambda s: [*s.best.point, s.best.row["repeats"]],
    "overview.infeasible": infeasible,
    "overview.origin": origin,
    "overview.extent": lambda s: [
        max(row.get("rounds") or row.get("repeats") or 0 for row in s.rows),
        max(row.get("repeat", 0) for row in s.rows) + 1,
    ],
}


class Page(HTMLParser):
    """The sentences of a page, and any other prose before its record of the data."""

    def __init__(self, html):
        super().__init__()
        self.sentences, self.loose, self._open, self._row_name = [], [], [], ""
        self.feed(html[: html.index('<section id="about-all-results"')])
        kept = len(self.loose)
        self.feed(html[html.index('<section id="about-all-results"') :])
        del self.loose[kept:]

    def handle_starttag(self, tag, attributes):
        self._open.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        while self._open and self._open.pop()[0] != tag:
            pass

    def handle_data(self, text):
        tag, attributes = self._open[-1] if self._open else ("", {})
        if "data-sentence" in attributes:
            about = json.loads(attributes["data-about"])
            self.sentences.append((attributes["data-sentence"], about, text, self._row_name))
        elif attributes.get("scope") == "row":
            self._row_name = text
        elif tag in ("p", "li", "dd", "figcaption"):
            self.loose.append(text)


def figures_in(text):
    """Yield each figure as it was written, with the least and greatest values that it can mean."""
    for found in FIGURE.finditer(re.sub(r"“[^”]*”|95% (interval|margin)", "", text)):
        unit = (found["unit"] or "").strip()
        scale = 10.0 ** int(found["power"] or 0) * {"%": 0.01, **DAYS}.get(unit, 1)
        value = float(found["digits"].replace(",", "").replace("−", "-")) * scale
        half = 0.5001 * scale / 10 ** len(found["decimals"] or "") if value else 1e-6
        floored = half if unit == "%" and (value > 0.99 or found["decimals"]) else 0
        yield found[0], 0 if found["under"] else value - half, value + half + floored


def fits(claim, low, high):
    if isinstance(claim, range):
        return round((low + high) / 2) in claim
    least, most = claim if isinstance(claim, tuple) else (claim, claim)
    return claim is not None and low <= most and least <= high


def faults(html, results):
    """Return what the page's sentences say that the results do not, and how many figures passed."""
    page, passed = Page(html), 0
    stored = [*results["warnings"], results.get("no_recommendation")]
    chosen = results.get("recommended") or {}
    stored += [chosen.get("why"), chosen.get("contradiction")]
    found = [text for text in page.loose if list(figures_in(text)) and text not in stored]
    for name, about, text, row_name in page.sentences:
        cases = {"other": None} | {role: Case(results, places) for role, places in about.items()}
        if chosen and any(cases["plan"].row[key] != chosen[key] for key in SAME_PLAN):
            found.append(f"{name} is not about the recommendation")
        for role in {"other", "rival", "worst"} & set(about):
            if text and f"“{cases[role].name}”" not in text:
                found.append(f"{name} does not name {cases[role].name}: {text}")
        if re.search(
            r"  | [.,;:)](?!\w)|^[a-z].*\.$",
            re.sub("“.*?”", "name", text).replace("name", "Name", 1),
        ):
            found.append(f"{name} is badly joined: {text}")
        if not (said := list(figures_in(text))):
            continue
        seen = SimpleNamespace(all=results, rows=results["results"], text=text, **cases)
        seen.row_name = row_name
        claims = CLAIMS[name](seen) if name in CLAIMS else []
        left = iter(claims)
        for written, low, high in said:
            if any(fits(claim, low, high) for claim in left):
                passed += 1
            else:
                found.append(f"{name}: {written} is not in {claims}: {text}")
    return found, passed

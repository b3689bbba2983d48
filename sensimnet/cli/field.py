"""The commands that take a stored plan: `apply`, `export` and `serve`."""

import contextlib
import gc
import json
import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sensimnet.cli import options
from sensimnet.cli.terminal import say
from sensimnet.core.text import printable

if TYPE_CHECKING:
    from sensimnet.core.plan import Plan

PlanFile = Annotated[Path, Argument(metavar="PLAN", help="A plan's .json file.")]


def apply(
    plan_file: PlanFile,
    files: Annotated[list[Path], Argument(metavar="FILE", help="A log, or its parts.")],
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Settle the layout, as in data.decimal=,"),
    ] = None,
    received: Annotated[
        bool, Option("--received", help="The log holds only what arrived.")
    ] = False,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write the answers as CSV.")
    ] = None,
    as_json: options.AsJson = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if it does not hold.")] = False,
    plugins: options.Plugins = None,
) -> None:
    """Run a stored plan on a log, and say whether it still holds."""
    from sensimnet.core.plan import installation_of
    from sensimnet.field.apply import apply_plan, check_answers_file, verdict
    from sensimnet.field.logs import read_log_for
    from sensimnet.scenario.overrides import parse_setting

    plan = _load(plan_file, plugins)
    if out:
        check_answers_file(out, [plan_file, *files])
    log = read_log_for(plan, files, dict(map(parse_setting, settings or ())), received)
    applied = apply_plan(plan, log, received, out)
    for warning in applied.warnings:
        say(f"Warning: {warning}")
    if as_json:
        print(json.dumps(asdict(applied), indent=1, allow_nan=False))
    else:
        print(*map(printable, verdict(applied, installation_of(plan))), sep="\n")
    if out:
        say(f"Wrote {out}")
    if check and not applied.holds:
        raise Exit(1)


def export(
    plan_file: PlanFile,
    form: Annotated[
        str, Option("--to", metavar="FORM", help="c, decoder, table, json, esphome or zigbee2mqtt.")
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="[default: standard output]")
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a stored plan in another form, with no planning again."""
    from sensimnet.field.forms import form_named

    chosen = form_named(form)
    plan = _load(plan_file, plugins)
    if out:
        chosen.write(plan, out)
        say(f"Wrote {out}")
    else:
        print(chosen.text(plan), end="")


def serve(
    plan_file: PlanFile,
    broker: Annotated[
        str,
        Option(
            "--broker",
            metavar="URL",
            help="mqtt://HOST:PORT, or mqtts:// for TLS. With USER@ before the host, the password "
            "is taken from SENSIMNET_MQTT_PASSWORD.",
        ),
    ],
    prefix: Annotated[
        str, Option("--prefix", metavar="TOPIC", help="Answers go to TOPIC/answer.")
    ] = "sensimnet",
    state: Annotated[
        Path | None, Option("--state", metavar="FILE", help="Keep its memory over a restart.")
    ] = None,
    discovery: Annotated[
        bool, Option("--discovery", help="Announce the answers to Home Assistant.")
    ] = False,
    ca_file: Annotated[
        Path | None, Option("--ca", metavar="FILE", help="Trust this certificate, for TLS.")
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Run a stored plan's fusion centre, live on an MQTT broker."""
    from sensimnet.field import serve as service

    gc.set_threshold(10_000)  # A service lives long, so it must not put off collecting garbage.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):  # To stop a service is no failure.
        service.serve(_load(plan_file, plugins), broker, prefix, state, discovery, ca_file, say)


def _load(plan_file: Path, plugins: list[Path] | None) -> "Plan":
    from sensimnet.field.plan_file import load_plan_file

    options.load_plugins(plugins)
    return load_plan_file(plan_file)

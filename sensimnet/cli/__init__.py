"""The command line: arguments in, one call, output out.

The commands import what they need when they run, so that `sensimnet --help` answers at once.
"""

import atexit
import gc
import os
from typing import Annotated

import typer

from sensimnet.cli import catalogue, field, pages, starting, studies
from sensimnet.cli.terminal import clear_failures
from sensimnet.core.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    studies.run,
    studies.plan,
    field.apply,
    field.export,
    field.serve,
    studies.learn,
    starting.init,
    pages.report,
    pages.demo,
    pages.reproduce,
):
    app.command()(clear_failures(command))
app.command("list")(clear_failures(catalogue.list_all))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sensimnet {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Simulate a sensor network, and compare replication policies on energy against error.

    Try `sensimnet run`, or `sensimnet init FILE --target COLUMN` for a log of your own.
    """


def main() -> None:
    """Run the command line."""
    # Importing the libraries makes many objects and little garbage, so collect it less often.
    gc.set_threshold(1_000_000)
    # A study's sums use one thread, and idle ones would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    app(prog_name="sensimnet")

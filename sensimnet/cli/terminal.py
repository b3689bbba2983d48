"""Messages and progress, on standard error."""

import contextlib
import functools
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import ParamSpec

import typer

from sensimnet.core.errors import InputError
from sensimnet.core.text import printable

Arguments = ParamSpec("Arguments")
_LOG_EVERY_S = 20


def say(text: str) -> None:
    """Tell the user something that is not the command's result."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr, flush=True)


def clear_failures(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make bad input one message and exit status 2, and Ctrl-C exit status 130."""

    @functools.wraps(command)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal has every letter.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            command(*args, **kwargs)
        except InputError as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None
        except MemoryError:
            say("Error: out of memory. Take fewer sensors, rows, replicas or --jobs.")
            raise typer.Exit(2) from None
        except KeyboardInterrupt as stop:
            stopped = f"Stopped {stop}".rstrip()
            say(f"{stopped}. The same command goes on from the cells that were finished.")
            raise typer.Exit(130) from None

    return guarded


@contextlib.contextmanager
def progress_display(stages: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Show progress as a bar on a terminal, and as occasional lines in a log.

    Without `stages`, a log gets a line only when the work takes a while.
    """
    if not sys.stderr.isatty():
        with _progress_lines(stages) as show:
            yield show
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    columns = (
        progress.BarColumn(bar_width=12),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=Column()),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1.0)
        yield lambda doing, share: bar.reset(task, description=printable(doing), completed=share)  # type: ignore[arg-type]


@contextlib.contextmanager
def _progress_lines(stages: bool) -> Iterator[Callable[[str, float], None]]:
    """Write from a thread of its own, so that a job which never returns is named too."""
    latest, since_s = "", time.monotonic()
    ended = threading.Event()

    def show(doing: str, share: float) -> None:
        nonlocal latest, since_s
        if stages and doing.split()[:1] != latest.replace(":", " ").split()[:1]:
            say(f"{doing if 'kept from before' in doing else doing.split()[0]}...")
        latest, since_s = f"{doing}: {share:.0%}" if share else doing, time.monotonic()

    def repeat() -> None:
        while not ended.wait(max(_LOG_EVERY_S, min(60, (time.monotonic() - since_s) / 2))):
            waited_s = time.monotonic() - since_s
            if latest:
                say(f"{latest}, for {waited_s:.0f} s now" if waited_s >= 2 else latest)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield show
    finally:
        ended.set()
        thread.join()

"""Running jobs: here, on this machine's cores, or on a cluster. The results are the same."""

import contextlib
import itertools
import json
import os
import signal
import sys
import threading
import typing
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from pickle import PicklingError
from typing import Any

from pydantic import TypeAdapter

from sensimnet.core.aliases import Function
from sensimnet.core.errors import InputError
from sensimnet.core.files import write_atomically
from sensimnet.core.text import Progress, checksum
from sensimnet.core.user_code import blamed
from sensimnet.study.jobs import (
    PROGRESS,
    STEP,
    Job,
    Result,
    experiment_fingerprint,
    perform,
)
from sensimnet.study.results import PlanRow

WORTH_WORKERS_S = 10.0  # On less work, workers cost more CPU time than they save in waiting.
_MOST_NAMED = 3


@dataclass(frozen=True)
class Workers:
    """Where jobs run, and where each result is kept until the whole study is done."""

    jobs: int | None = None  # Processes. By default all cores, where the work is worth it.
    scheduler: str | None = None
    keep_in: Path | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, int) and self.jobs >= 1):
            raise InputError(f"jobs is {self.jobs!r}. Give a number of processes, 1 or more.")

    def run(self, doing: str, jobs: Sequence[Job[Result]]) -> list[Result]:
        """Return each job's result. Equal jobs run once, and kept results are not run again."""
        if not jobs:
            return []
        # Only a result that is kept needs a key that a later run would also give it.
        fingerprint = cache(experiment_fingerprint) if self.keep_in else id
        keys = [
            checksum([job.function.__name__, fingerprint(job.experiment), job.identity])
            for job in jobs
        ]
        distinct = dict(zip(keys, jobs, strict=True))
        results = {key: found for key, job in distinct.items() if (found := self._kept(key, job))}
        kept = f", {len(results)} of {len(distinct)} kept from before" if results else ""
        left = {key: job for key, job in distinct.items() if key not in results}
        total_s = left_s = sum(job.guess_s for job in left.values())
        at_once = self._at_once(len(left), total_s)
        if at_once > 1:
            left = dict(sorted(left.items(), key=lambda entry: -entry[1].guess_s))

        def report() -> None:
            count = f"{len(results)} of {len(distinct)} done{kept}"
            share = 1 - left_s / total_s if left else 1.0
            self.tell(f"{_under_way(doing, left, at_once)} ({count})", share)

        PROGRESS.set(self.tell)
        try:
            report()
            with contextlib.closing(self._finished(dict(left), at_once)) as finished:
                for key, result in finished:
                    results[key], job = result, left.pop(key)
                    self._keep(key, job, result)
                    left_s -= job.guess_s
                    report()
        except KeyboardInterrupt as stop:
            stop.args = (f"while {_under_way(doing.lower(), left, at_once)}",)
            raise
        return [results[key] for key in keys]

    def tell(self, doing: str, share: float, step: str = "") -> None:
        """Report progress, if anyone listens."""
        if self.progress is not None:
            self.progress(doing + step, share)
        STEP.set(partial(self.tell, doing, share))

    def failures(self, rows: Iterable[PlanRow]) -> list[str]:
        """Return a warning for each user's function that failed, which may be a worker's doing."""
        reasons: dict[str, list[str]] = {}
        for row in rows:
            if row.reason and (culprit := blamed(row.reason)):
                reasons.setdefault(culprit, []).append(row.reason)
        where = " It ran on a Dask worker, which has none of your files: try without --scheduler."
        return [
            f"{failed[0]} That leaves {len(failed)} of its rows empty."
            + (where if self.scheduler else "")
            for failed in reasons.values()
        ]

    def _at_once(self, count: int, total_s: float) -> int:
        """Return how many of these jobs may run side by side."""
        if self.scheduler is not None:
            return count
        if self.jobs is None and total_s > WORTH_WORKERS_S:
            import joblib

            return min(int(joblib.cpu_count()), count)
        return min(self.jobs or 1, count)

    def _finished(
        self, jobs: dict[str, Job[Result]], at_once: int
    ) -> Generator[tuple[str, Result], None, None]:
        """Start the jobs in their order, and yield each result as it is finished."""
        if self.scheduler is not None and jobs:
            from sensimnet.study.cluster import on_cluster

            yield from on_cluster(self.scheduler, jobs)
        elif at_once > 1:
            yield from on_cores(at_once, jobs)
        else:
            for key, job in jobs.items():
                yield perform(key, job.function, job.experiment, job.arguments)

    def _kept(self, key: str, job: Job[Result]) -> Result | None:
        if self.keep_in is None:
            return None
        try:
            stored = json.loads((self.keep_in / f"{key}.json").read_bytes())
            return typing.cast(Result, _adapter(job.function).validate_python(stored))
        except (OSError, ValueError):  # Not there, or damaged: it is run again.
            return None

    def _keep(self, key: str, job: Job[Result], result: Result) -> None:
        if self.keep_in is not None:
            stored = json.dumps(_adapter(job.function).dump_python(result))
            write_atomically(self.keep_in / f"{key}.json", stored)


def _under_way(doing: str, left: dict[str, Job[Result]], at_once: int) -> str:
    """Name the jobs that are running: as jobs start in order, the first that are not finished."""
    running = itertools.islice(left.values(), min(at_once, _MOST_NAMED))
    labels = dict.fromkeys(job.label for job in running if job.label)
    return f"{doing} {' and '.join(labels)}".rstrip()


@cache
def _adapter(function: Function) -> TypeAdapter[Any]:
    return TypeAdapter(typing.get_type_hints(function)["return"])


def on_cores(count: int, jobs: Mapping[str, Job[Result]]) -> Iterator[tuple[str, Result]]:
    """Yield each job's result as it is finished, from `count` processes."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    pool = joblib.Parallel(
        n_jobs=count,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        initargs=(_pipe_to_workers()[0],),
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # It remarks on an early stop.
            with _starting_quietly():
                finished = pool(
                    joblib.delayed(perform)(key, job.function, job.experiment, job.arguments)
                    for key, job in jobs.items()
                )
            yield from finished
    except TerminatedWorkerError as error:
        raise InputError(
            "A worker process was lost, perhaps for lack of memory. Finished cells are kept: run "
            "the same command again to go on, if need be with fewer --jobs."
        ) from error
    except PicklingError as error:
        raise InputError(
            "Your policy, controller, model.estimator or fusion.combine holds something that "
            "cannot be sent to a worker, such as an open file. Make that where it is used, or run "
            "with --jobs 1."
        ) from error


@contextlib.contextmanager
def _starting_quietly() -> Iterator[None]:
    """Set what new processes inherit, so that they print nothing when the run is stopped.

    Ctrl-C must not reach a worker that is still importing, and joblib's tracker need not list
    what it tidies up after a kill.
    """
    with contextlib.ExitStack() as undo:
        sys.warnoptions.append("ignore:resource_tracker")
        undo.callback(sys.warnoptions.pop)
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Starting it later would unblock the signal.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


@cache
def _pipe_to_workers() -> tuple[Connection, Connection]:
    """Return a pipe that is never written to. The system closes it however this process ends."""
    return Pipe(duplex=False)


def _start_worker(pipe: Connection) -> None:
    """Make a worker end with the process that started it, and keep its prints out of results."""
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, that process speaks and ends it.
    threading.Thread(target=_exit_when_closed, args=(pipe,), daemon=True).start()


def _exit_when_closed(pipe: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        pipe.recv_bytes()
    os._exit(1)

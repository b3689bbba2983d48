"""Running jobs on this machine's cores."""

import contextlib
import functools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from pickle import PicklingError

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from sensimnet.core.errors import InputError
from sensimnet.study.jobs import Job, Result, perform


def on_cores(count: int, jobs: Mapping[str, Job[Result]]) -> Iterator[tuple[str, Result]]:
    """Yield each job's result as it is finished, from `count` processes."""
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


@functools.cache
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

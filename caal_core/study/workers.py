"""Where runs are computed: in this process, on this machine's cores, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from traceback import extract_tb
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from caal_core.data.text.embedding import Embedder
from caal_core.parts import PACKAGE
from caal_core.study.cache_keys import edited, versions
from caal_core.study.simulate import Curve, Data


class Outcome(NamedTuple):
    """A finished run."""

    curve: Curve
    edited: list[str]  # source files that were written while the process that computed it was alive


@dataclass(frozen=True)
class Job:
    """A run, less its data, which travels apart because many runs share it."""

    title: str
    simulate: Callable[[Data], Curve]
    versions: dict[str, str]  # of the code that computes it, where the sweep started; empty if not known
    model: tuple[Embedder, object] | None = None  # what embeds its texts, and that model's identity there

    def __call__(self, data: Data) -> Outcome:
        here = versions(self.versions)
        if differing := [name for name in here if here[name] != self.versions.get(name, here[name])]:
            raise RuntimeError(
                f"A worker has other versions than this process of {', '.join(differing)}. "
                "Install the same ones everywhere, then restart the workers and this process."
            )
        if self.model and self.model[0].identity != self.model[1]:
            raise RuntimeError(
                "A worker has another model of texts than this process, or none. Install the text extra "
                "everywhere, or name the same folder on all in embed=, or pass embed=False."
            )
        try:
            with _thread_pools().limit(limits=1):  # sums, and so queries, can depend on the number of threads
                return Outcome(self.simulate(data), edited(self.versions))
        except Exception as error:
            error.add_note(f"Raised by {self.title}.")
            raise


type Reply = tuple[int, Outcome | ValueError]  # by position in the list of runs
_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


def compute(runs: Sequence[tuple[Job, Data]], n_jobs: int, scheduler: Any) -> Generator[tuple[int, Outcome]]:
    """Start the runs in the order given, and give each one's position and outcome as it ends."""
    with closing(_replies(runs, n_jobs, scheduler)) as replies:
        for index, reply in replies:
            if isinstance(reply, ValueError):
                with warnings.catch_warnings(action="ignore"):  # that the other runs are cancelled
                    replies.close()
                raise reply
            yield index, reply


def _replies(runs: Sequence[tuple[Job, Data]], n_jobs: int, scheduler: Any) -> Generator[Reply]:
    if scheduler is not None and runs:
        yield from _on_cluster(runs, scheduler)
    elif len(runs) < 2 or effective_n_jobs(n_jobs) == 1:
        yield from (_numbered(index, *run) for index, run in enumerate(runs))
    else:
        with parallel_config("loky", inner_max_num_threads=1):
            parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        yield from parallel(delayed(_numbered)(index, *run) for index, run in enumerate(runs))


def _on_cluster(runs: Sequence[tuple[Job, Data]], scheduler: Any) -> Generator[Reply]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: install this package with its `cluster` extra.") from error

    given = isinstance(scheduler, Client)
    with nullcontext(scheduler) if given else Client(scheduler, set_as_default=False) as client:
        # Data goes out as a task, not scattered: the scheduler can then send it again when a worker dies.
        sets = {id(data): data for _, data in runs}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = {key: client.submit(partial(Data, *data), pure=False) for key, data in sets.items()}
        futures = [
            client.submit(partial(_numbered, index, job), sent[id(data)], pure=False, priority=-index)
            for index, (job, data) in enumerate(runs)
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()  # or it would be computed again if its worker died
        finally:
            client.cancel(futures)


def _numbered(index: int, job: Job, data: Data) -> Reply:
    """This package's own refusals are returned, as a worker's traceback would bury what they say."""
    try:
        return index, job(data)
    except ValueError as error:
        if all(frame.filename.startswith(PACKAGE) for frame in extract_tb(error.__traceback__)):
            return index, error
        raise

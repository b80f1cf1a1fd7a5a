"""The one parallel map, and its progress bar."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from .settings import Deadline, Settings, as_flag

T = TypeVar("T")
R = TypeVar("R")


def track(items: Iterable[T], label: str, progress: bool) -> Iterable[T]:
    """Show a progress bar on standard error while `items` are consumed, if asked to."""
    if not as_flag(progress, "progress"):
        return items
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(items, desc=label, file=sys.stderr, leave=False)
    return bar


def count_workers(settings: Settings) -> int:
    if settings.n_jobs in (None, 1) and "joblib" not in sys.modules:
        return 1  # nothing can have configured joblib, and it is slow to load
    from joblib import effective_n_jobs

    return int(effective_n_jobs(settings.n_jobs))


def parallel_map(
    task: Callable[[T, Settings], R],
    items: Sequence[T],
    settings: Settings,
    label: str,
    *,
    at_least: int = 1,
    divide_time: bool = False,
    threads: bool = False,
) -> list[R]:
    """`task(item, settings)` for the items that there is time to start, under any joblib back end.

    Args:
        task: It gets one core, unless it is the only one.
        items: Those that run are always the first ones.
        settings: Their deadline notes whether any task was skipped or cut short.
        label: The title of the progress bar. It follows dispatch, as not every back end can
            yield results as they finish.
        at_least: How many items to run however late it is.
        divide_time: Whether each task gets only its share of the time that is left.
        threads: Whether the task releases the interpreter's lock, so that threads serve it.
    """
    workers = min(count_workers(settings), len(items)) or 1
    inner = replace(settings, n_jobs=1, progress=False) if len(items) > 1 else settings
    given: list[Deadline] = []

    def jobs() -> Iterator[tuple[T, Settings]]:
        for i, item in enumerate(track(items, label, settings.progress)):
            if i >= at_least and settings.deadline.passed:
                return
            rounds_left = math.ceil(len(items) / workers) - i // workers
            own = inner.share(1 / rounds_left) if divide_time else inner
            given.append(own.deadline)
            yield item, own

    if workers == 1:
        return [task(*job) for job in jobs()]
    from joblib import Parallel, delayed

    prefer = "threads" if threads else None
    pool = Parallel(settings.n_jobs, prefer=prefer, pre_dispatch="n_jobs", batch_size=1)
    try:
        outcomes = pool(delayed(_report_lateness)(task, *job) for job in jobs())
    except KeyboardInterrupt:
        for deadline in given:  # joblib cannot stop a thread, but a task heeds its deadline
            deadline.end = 0.0
        raise
    if any(late for _, late in outcomes):
        settings.deadline.note_cut_short()
    return [result for result, _ in outcomes]


def _report_lateness(task: Callable[[T, Settings], R], item: T, own: Settings) -> tuple[R, bool]:
    """Another process has only a copy of the deadline."""
    return task(item, own), own.deadline.cut_short

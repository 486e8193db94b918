"""What the server alone costs: the same rows moved by a client that does nothing with them."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from bench import wire
from bench.task import Task, Timed

type Stream = Callable[[], int]


def read(task: Task) -> Timed:
    streams = _reads(task)
    return lambda: _run_together(streams, task.rows)


def load(task: Task) -> Timed:
    streams = _loads(task)
    return lambda: _run_together(streams, task.rows)


def read_and_load(task: Task) -> Timed:
    streams = _reads(task) + _loads(task)
    return lambda: _run_together(streams, 2 * task.rows)


def _reads(task: Task) -> list[Stream]:
    return [
        partial(wire.discard, task.source, copy) for copy in wire.page_ranges(task.source, task.table, task.workers)
    ]


def _loads(task: Task) -> list[Stream]:
    return [partial(wire.load, task.target, task.table, path) for path in task.copy_streams]


def _run_together(streams: list[Stream], expected_rows: int) -> None:
    # Processes, because threads would wait for each other's hold on the interpreter.
    with ProcessPoolExecutor(len(streams), get_context("fork")) as pool:
        rows = sum(future.result() for future in [pool.submit(stream) for stream in streams])
    if rows != expected_rows:
        raise RuntimeError(f"moved {rows} rows instead of {expected_rows}")

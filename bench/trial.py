"""One contender does one job once, into a fresh target, and its output is checked."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.check import checksum_of, read_seconds
from bench.contenders import Contender
from bench.dataset import Dataset
from bench.jobs import Job
from bench.lab import Lab
from bench.measure import ContenderError, Usage, measure
from bench.task import Kind, Task
from bench.throttle import throttled


@dataclass(frozen=True)
class Trial:
    usage: Usage
    output_bytes: int | None  # For files.
    read_seconds: float | None  # For Parquet.


def run_trial(lab: Lab, job: Job, data: Dataset, contender: Contender) -> Trial:
    with lab.output_folder() as scratch, _source(lab, job, data) as source, contextlib.ExitStack() as cleanup:
        loads = job.target == Kind.POSTGRES
        csv, streams = (str(data.csv), list(map(str, data.copy_streams))) if loads else ("", [])
        target = f"{scratch}/output.{job.target}"
        if loads:
            database = cleanup.enter_context(lab.server.new_database())
            target = _with_tls(database.url, job)
            if contender.needs_table:
                database.execute(data.create_table)
            database.execute("CHECKPOINT")
        task = Task(
            job.source,
            source,
            job.target,
            target,
            data.name,
            data.shape.key,
            data.rows,
            job.workers,
            scratch,
            csv,
            streams,
        )
        usage = measure(contender.command(task), Path(scratch))
        if not contender.has_output:
            return Trial(usage, None, None)
        _check(task, data)
        is_parquet = job.target in (Kind.PARQUET, Kind.PARQUET_FOLDER)
        return Trial(
            usage, None if loads else _size(Path(target)), read_seconds(job.target, target) if is_parquet else None
        )


@contextlib.contextmanager
def _source(lab: Lab, job: Job, data: Dataset) -> Iterator[str]:
    if job.source != Kind.POSTGRES:
        yield str(data.csv if job.source == Kind.CSV else data.parquet)
    elif job.throttled_seconds is None:
        yield _with_tls(data.database.url, job)
    else:
        with throttled(lab.server.port, data.wire_bytes / job.workers / job.throttled_seconds) as port:
            yield _with_tls(data.database.url_for("postgres", port), job)


def _with_tls(url: str, job: Job) -> str:
    return f"{url}?sslmode={'require' if job.tls else 'disable'}"


def _check(task: Task, data: Dataset) -> None:
    try:
        names, rows, total = checksum_of(
            task.target_kind, task.target, task.table, data.columns, data.shape.name == "text"
        )
    except duckdb.Error as error:
        raise ContenderError(f"wrong output: {str(error).splitlines()[0]}") from error
    if (names, rows, total) != data.checksum:
        raise ContenderError(f"wrong output: its {len(names)} columns of {rows:,} rows differ from the source")


def _size(output: Path) -> int:
    return sum(file.stat().st_size for file in (output.iterdir() if output.is_dir() else [output]))

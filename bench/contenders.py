"""Who is timed, and the command that each one runs."""

import dataclasses
import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from bench import extras, floors, libraries
from bench.dataset import PSQL
from bench.measure import OWN_TIMES, ContenderError
from bench.task import Kind, Library, Task

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bin" / "towline"

type Command = Callable[[Task], list[str]]


class Role(Enum):
    TOWLINE = "held to the job's targets"
    PEER = "what towline is compared with"
    FLOOR = "the server's own cost"
    CONTRAST = "only shown"


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    command: Command
    needs_table: bool = False  # It loads only a table that is there, which is made before the clock starts.
    has_output: bool = True


def _towline(options: Callable[[Task], list[str]]) -> Command:
    def command(task: Task) -> list[str]:
        target = task.target + "/" * (task.target_kind == Kind.PARQUET_FOLDER)
        table = ["--table", task.table] if task.source_kind == Kind.POSTGRES else []
        if task.target_kind == Kind.POSTGRES:
            table += ["--to-table", task.table]
        if task.target_kind in (Kind.PARQUET, Kind.PARQUET_FOLDER):
            table += ["--compression", "snappy"]
        return [str(PROGRAM), "copy", task.source, target, *table, "--parallel", str(task.workers), *options(task)]

    return command


def _library(library: Library) -> Command:
    def command(task: Task) -> list[str]:
        call = [library.__module__, library.__name__, json.dumps(dataclasses.asdict(task))]
        return [sys.executable, "-m", "bench.timed_call", *call, f"{task.scratch}/{OWN_TIMES}"]

    return command


def _newest_duckdb(task: Task) -> list[str]:
    return ["env", f"PYTHONPATH={extras.newest_duckdb()}", *_library(libraries.duckdb)(task)]


def _psql(task: Task) -> list[str]:
    def copy(url: str, how: str) -> str:
        return shlex.join([*PSQL, url, "-c", f"COPY {task.table} {how}"])

    if task.target_kind == Kind.CSV:
        script = f"{copy(task.source, 'TO STDOUT (FORMAT csv, HEADER)')} > {shlex.quote(task.target)}"
    elif task.source_kind == Kind.POSTGRES:
        script = f"{copy(task.source, 'TO STDOUT (FORMAT binary)')} | {copy(task.target, 'FROM STDIN (FORMAT binary)')}"
    else:
        script = f"{copy(task.target, 'FROM STDIN (FORMAT csv, HEADER)')} < {shlex.quote(task.csv)}"
    return ["bash", "-o", "pipefail", "-c", script]


def _pgcopydb(task: Task) -> list[str]:
    ends = ["--source", task.source, "--target", task.target, "--dir", f"{task.scratch}/pgcopydb"]
    return [str(extras.pgcopydb()), "copy", "table-data", *ends, "--table-jobs", str(task.workers)]


def _ingestr(_task: Task) -> list[str]:
    raise ContenderError("missing: its package holds no program, and downloads one from GitHub when it is run")


TOWLINE = Contender("towline", Role.TOWLINE, _towline(lambda _: []))
TOWLINE_BY_KEY = Contender("towline --split-by", Role.TOWLINE, _towline(lambda task: ["--split-by", task.key]))
EQUAL_STRIDES = Contender(
    "equal strides",
    Role.CONTRAST,
    _towline(lambda task: ["--split", "stride", "--split-by", task.key, "--splits", str(task.workers)]),
)

ADBC = Contender("ADBC", Role.PEER, _library(libraries.adbc))
APITAP = Contender("apitap", Role.PEER, _library(libraries.apitap))
CONNECTORX = Contender("ConnectorX", Role.PEER, _library(libraries.connectorx))
DUCKDB = Contender("DuckDB", Role.PEER, _library(libraries.duckdb))
NEWEST_DUCKDB = Contender("DuckDB, newest", Role.PEER, _newest_duckdb)
INGESTR = Contender("ingestr", Role.PEER, _ingestr)
PGCOPYDB = Contender("pgcopydb", Role.PEER, _pgcopydb, needs_table=True)
POLARS = Contender("Polars", Role.PEER, _library(libraries.polars))
PSQL_COPY = Contender("psql", Role.PEER, _psql, needs_table=True)
PSQL_FROM_CSV = dataclasses.replace(PSQL_COPY, name="psql, from CSV")

READ_FLOOR = Contender("floor", Role.FLOOR, _library(floors.read), has_output=False)
LOAD_FLOOR = Contender("floor", Role.FLOOR, _library(floors.load), needs_table=True)
READ_AND_LOAD_FLOOR = Contender("floor", Role.FLOOR, _library(floors.read_and_load), needs_table=True)

"""Reads outputs back with DuckDB."""

import time
from pathlib import Path

from bench.sql import connect_duckdb, literal
from bench.task import Kind

type Columns = dict[str, str]  # DuckDB's type for each name.
type Checksum = tuple[list[str], int, int]

READ_REPEATS = 3


def columns_of(parquet: Path) -> Columns:
    with connect_duckdb() as connection:
        return {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE FROM {literal(parquet)}").fetchall()}


def checksum_of(kind: Kind, location: str, table: str, columns: Columns, multiline: bool = False) -> Checksum:
    """The column names, the row count and the sum of each row's hash, with the values cast to the source's types."""
    relation = _relation(kind, location, table, multiline)
    values = ", ".join(f"{name}::{column_type}" for name, column_type in columns.items())
    with connect_duckdb(postgres=kind == Kind.POSTGRES) as connection:
        names = [name for name, *_ in connection.execute(f"DESCRIBE FROM {relation}").fetchall()]
        [(rows, total)] = connection.execute(f"SELECT count(*), sum(hash({values})) FROM {relation}").fetchall()
    return names, rows, total


def read_seconds(kind: Kind, location: str) -> float:
    """The least time that DuckDB needs to decode every value of a Parquet output."""

    def once() -> float:
        with connect_duckdb() as connection:
            start = time.perf_counter()
            connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {_relation(kind, location, '')}").fetchall()
            return time.perf_counter() - start

    return min(once() for _ in range(READ_REPEATS))


def _relation(kind: Kind, location: str, table: str, multiline: bool = False) -> str:
    match kind:
        case Kind.POSTGRES:
            return f"postgres_scan({literal(location)}, 'public', {literal(table)})"
        case Kind.PARQUET:
            return f"read_parquet({literal(location)})"
        case Kind.PARQUET_FOLDER:
            return f"read_parquet({literal(Path(location) / '*.parquet')})"
        case Kind.CSV | Kind.GZIP_CSV:
            dialect = "header = true, delim = ',', quote = '\"', escape = '\"', allow_quoted_nulls = false"
            # In parallel, DuckDB takes some quoted line breaks for the start of a row.
            return f"read_csv({literal(location)}, {dialect}, all_varchar = true, parallel = {not multiline})"

"""DuckDB sessions that fetch nothing, and SQL quoting."""

from importlib.resources import files
from pathlib import Path

import duckdb


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def connect_duckdb(*, postgres: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    if postgres:
        folder = files("duckdb_extension_postgres_scanner") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD {literal(str(folder / 'postgres_scanner.duckdb_extension'))}")
    return connection

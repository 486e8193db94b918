"""A shape at one size, as files and as a PostgreSQL table. Each form is made when it is first needed."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pyarrow.parquet
from support.postgres import PROGRAMS, Database

from bench.check import Checksum, Columns, checksum_of, columns_of
from bench.shapes import Shape
from bench.sql import connect_duckdb, literal
from bench.task import CORES, Kind
from bench.wire import page_ranges

ROW_GROUPS_AT_USUAL_SIZE = 48
MESSAGE_HEADER_BYTES = 5
POSTGRES_TYPES = {"DOUBLE": "DOUBLE PRECISION", "VARCHAR": "TEXT"}
PSQL = [str(PROGRAMS / "psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]


class Dataset:
    def __init__(self, shape: Shape, rows: int, folder: Path, database: Callable[[], Database]) -> None:
        self.shape, self.rows = shape, rows
        self.name = f"{shape.name}_{rows}"
        self._folder, self._database = folder, database

    @cached_property
    def parquet(self) -> Path:
        """Written by pyarrow, so that it suits no contender in particular."""

        def write(path: Path) -> None:
            with tempfile.TemporaryDirectory(dir=self._folder) as scratch, connect_duckdb() as connection:
                query = connection.execute(self.shape.query(self.rows, Path(scratch)))
                groups = query.to_arrow_reader(self.shape.usual_rows // ROW_GROUPS_AT_USUAL_SIZE)
                options = {"compression": "snappy", "store_decimal_as_integer": True}
                with pyarrow.parquet.ParquetWriter(path, groups.schema, **options) as writer:
                    for group in groups:
                        writer.write_batch(group)

        return self._kept("parquet", write)

    @cached_property
    def csv(self) -> Path:
        def write(path: Path) -> None:
            with connect_duckdb() as connection:
                connection.execute(f"COPY (FROM {literal(self.parquet)}) TO {literal(path)} (FORMAT csv, HEADER)")

        return self._kept("csv", write)

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.parquet)

    @cached_property
    def checksum(self) -> Checksum:
        return checksum_of(Kind.PARQUET, str(self.parquet), self.name, self.columns)

    @property
    def create_table(self) -> str:
        columns = ", ".join(f"{name} {POSTGRES_TYPES.get(kind, kind)}" for name, kind in self.columns.items())
        return f"CREATE TABLE {self.name} ({columns})"

    @cached_property
    def database(self) -> Database:
        """Holds the table, frozen and analysed, with an index for the peers that split by key."""
        database = self._database()
        load = ["-c", self.create_table, "-c", f"COPY {self.name} FROM STDIN (FORMAT csv, HEADER, FREEZE)"]
        with self.csv.open("rb") as rows:
            subprocess.run([*PSQL, database.url, "--single-transaction", *load], stdin=rows, check=True)
        database.execute(f"CREATE INDEX ON {self.name} ({self.shape.key})")
        database.execute(f"VACUUM ANALYZE {self.name}")
        database.execute("CHECKPOINT")
        return database

    @cached_property
    def copy_streams(self) -> list[Path]:
        """The table in binary COPY format, in one equal part for each core."""

        def part(number: int) -> Path:
            def write(path: Path) -> None:
                query = page_ranges(self.database.url, self.name, CORES)[number]
                with path.open("wb") as stream:
                    subprocess.run([*PSQL, self.database.url, "-c", query], stdout=stream, check=True)

            return self._kept(f"{number + 1}-of-{CORES}.pgcopy", write)

        return [part(number) for number in range(CORES)]

    @property
    def wire_bytes(self) -> int:
        """What the server sends for the whole table: each row is a message with a header."""
        return sum(stream.stat().st_size for stream in self.copy_streams) + MESSAGE_HEADER_BYTES * self.rows

    def _kept(self, suffix: str, write: Callable[[Path], None]) -> Path:
        path = self._folder / f"{self.name}.{suffix}"
        if not path.exists():
            unfinished = path.with_name(f".{path.name}")
            write(unfinished)
            unfinished.rename(path)
        return path

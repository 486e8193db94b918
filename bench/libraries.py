"""The peers that are libraries, each at the fastest settings found.

Each imports only what it uses, and does so before the clock starts, even where it would import it later by itself.
"""

from typing import TYPE_CHECKING

from bench.task import CORES, Kind, Task, Timed

if TYPE_CHECKING:
    from polars import LazyFrame
    from pyarrow import RecordBatchReader


def duckdb(task: Task) -> Timed:
    from bench.sql import connect_duckdb, literal

    connection = connect_duckdb(postgres=Kind.POSTGRES in (task.source_kind, task.target_kind))
    statements = ["SET preserve_insertion_order = false", f"SET threads = {task.workers}"]
    source = literal(task.source)
    if task.source_kind == Kind.POSTGRES:
        source = f"postgres_scan({source}, 'public', {literal(task.table)})"
        if task.workers > CORES:
            # Its default of 1,000 pages makes fewer tasks than there are workers.
            statements.append("SET pg_pages_per_task = 50")
    if task.target_kind == Kind.POSTGRES:
        statements.append(f"ATTACH {literal(task.target)} AS target (TYPE postgres)")
        statements.append(f"CREATE TABLE target.{task.table} AS FROM {source}")
    else:
        options = {
            Kind.PARQUET: "FORMAT parquet, COMPRESSION snappy",
            Kind.PARQUET_FOLDER: "FORMAT parquet, COMPRESSION snappy, PER_THREAD_OUTPUT",
            Kind.CSV: "FORMAT csv",
            Kind.GZIP_CSV: "FORMAT csv, COMPRESSION gzip",
        }
        statements.append(f"COPY (FROM {source}) TO {literal(task.target)} ({options[task.target_kind]})")
    return lambda: connection.execute("; ".join(statements))


def polars(task: Task) -> Timed:
    import polars

    if task.source_kind == Kind.CSV:
        return lambda: _sink(polars.scan_csv(task.source, try_parse_dates=True), task)
    return lambda: _sink(polars.scan_parquet(task.source), task)


def connectorx(task: Task) -> Timed:
    import connectorx
    import pyarrow.parquet  # noqa: F401

    def export() -> None:
        split = {"partition_on": task.key, "partition_num": task.workers}
        query = f"SELECT * FROM {task.table}"
        batches = connectorx.read_sql(task.source, query, return_type="arrow_stream", batch_size=1 << 17, **split)
        _write_batches(batches, task)

    return export


def adbc(task: Task) -> Timed:
    import pyarrow.parquet
    from adbc_driver_postgresql import dbapi

    def export() -> None:
        with dbapi.connect(task.source) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {task.table}")
            _write_batches(cursor.fetch_record_batch(), task)

    def load() -> None:
        with dbapi.connect(task.target) as connection, connection.cursor() as cursor:
            file = pyarrow.parquet.ParquetFile(task.source)
            cursor.adbc_ingest(
                task.table, pyarrow.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
            )
            connection.commit()

    return load if task.target_kind == Kind.POSTGRES else export


def apitap(task: Task) -> Timed:
    import apitap
    import polars.io.plugins  # noqa: F401
    import pyarrow  # noqa: F401

    if task.target_kind == Kind.POSTGRES:
        return lambda: apitap.transfer(task.source, task.target, task.table, parallel=task.workers)
    return lambda: _sink(apitap.read(task.source, task.table, parallel=task.workers).lazy(), task)


def _write_batches(batches: "RecordBatchReader", task: Task) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(task.target, batches.schema, compression="snappy") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _sink(frame: "LazyFrame", task: Task) -> None:
    match task.target_kind:
        case Kind.PARQUET:
            frame.sink_parquet(task.target, compression="snappy", maintain_order=False)
        case Kind.CSV:
            frame.sink_csv(task.target, maintain_order=False)
        case Kind.GZIP_CSV:
            frame.sink_csv(task.target, compression="gzip", compression_level=1, maintain_order=False)

"""What is timed, against whom, and the targets."""

from dataclasses import dataclass, replace

from bench import contenders as by
from bench.contenders import Contender
from bench.shapes import SKEWED, Shape
from bench.task import CORES, Kind

SMALL_ROWS = 1_000
EVEN_SECONDS = 5.0


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    source: Kind
    target: Kind
    contenders: list[Contender]  # The likely fastest peer comes first, so that slower ones are timed only once.

    # The speed target is met by any one of these.
    speedup: float | None = None  # Over the fastest peer.
    near_floor: float | None = None
    under_seconds: float | None = None

    tls: bool = False
    workers: int = CORES
    shape: Shape | None = None  # Unset: as the options say.
    rows: int | None = None
    least_repeats: int = 1

    # Limits each connection so that the workers, if they share the table perfectly, take this long.
    throttled_seconds: float | None = None


_EXPORT = Job(
    "postgres-parquet",
    "PostgreSQL to Parquet",
    Kind.POSTGRES,
    Kind.PARQUET,
    [by.TOWLINE, by.READ_FLOOR, by.APITAP, by.DUCKDB, by.CONNECTORX, by.ADBC],
    speedup=2,
    near_floor=1.25,
)
_FILE_CONTENDERS = [by.TOWLINE, by.POLARS, by.NEWEST_DUCKDB, by.DUCKDB]


def _startup(source: Kind, title: str) -> Job:
    title = f"{title} to Parquet, start-up included"
    return Job(
        f"startup-{source}",
        title,
        source,
        Kind.PARQUET,
        [by.TOWLINE],
        under_seconds=0.1,
        rows=SMALL_ROWS,
        least_repeats=11,
    )


def _even_splits(workers: int) -> Job:
    return Job(
        f"splits-{workers}",
        f"A throttled source on {workers} workers",
        Kind.POSTGRES,
        Kind.PARQUET_FOLDER,
        [by.TOWLINE, by.TOWLINE_BY_KEY, by.EQUAL_STRIDES, by.DUCKDB],
        near_floor=1.15,
        workers=workers,
        shape=SKEWED,
        rows=SKEWED.usual_rows,
        throttled_seconds=EVEN_SECONDS,
    )


JOBS = [
    _EXPORT,
    replace(_EXPORT, name="postgres-parquet-tls", title="PostgreSQL to Parquet over TLS", tls=True),
    replace(
        _EXPORT,
        name="postgres-csv",
        title="PostgreSQL to CSV",
        target=Kind.CSV,
        contenders=[by.TOWLINE, by.READ_FLOOR, by.APITAP, by.DUCKDB, by.PSQL_COPY],
    ),
    Job("csv-parquet", "CSV to Parquet", Kind.CSV, Kind.PARQUET, _FILE_CONTENDERS, speedup=2),
    Job("parquet-csv", "Parquet to CSV", Kind.PARQUET, Kind.CSV, _FILE_CONTENDERS, speedup=2),
    Job(
        "parquet-gzip",
        "Parquet to gzip CSV",
        Kind.PARQUET,
        Kind.GZIP_CSV,
        [by.TOWLINE, by.POLARS, by.NEWEST_DUCKDB],
        speedup=5,
    ),
    Job(
        "parquet-postgres",
        "Parquet to a new PostgreSQL table",
        Kind.PARQUET,
        Kind.POSTGRES,
        [by.TOWLINE, by.LOAD_FLOOR, by.DUCKDB, by.PSQL_FROM_CSV, by.ADBC, by.INGESTR],
        speedup=2,
        near_floor=1.15,
    ),
    Job(
        "postgres-postgres",
        "PostgreSQL to PostgreSQL",
        Kind.POSTGRES,
        Kind.POSTGRES,
        [by.TOWLINE, by.READ_AND_LOAD_FLOOR, by.APITAP, by.PSQL_COPY, by.PGCOPYDB, by.DUCKDB, by.INGESTR],
        speedup=2,
        near_floor=1.15,
    ),
    _startup(Kind.POSTGRES, "PostgreSQL"),
    _startup(Kind.CSV, "CSV"),
    _even_splits(8),
    _even_splits(32),
]

"""One copy, as every contender is told of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

CORES = len(os.sched_getaffinity(0))


class Kind(StrEnum):
    """What is at one end of a copy. A file's kind is its extension."""

    POSTGRES = "postgres"
    PARQUET = "parquet"
    PARQUET_FOLDER = "folder"
    CSV = "csv"
    GZIP_CSV = "csv.gz"


@dataclass(frozen=True)
class Task:
    source_kind: Kind
    source: str  # A path or a URL.
    target_kind: Kind
    target: str
    table: str  # At both ends.
    key: str
    rows: int
    workers: int
    scratch: str  # An empty folder.

    # What a load into PostgreSQL may use instead of the source. Empty for other targets.
    csv: str
    copy_streams: list[str]


# A library does its imports and loading, then returns the part that is timed.
type Timed = Callable[[], object]
type Library = Callable[[Task], Timed]

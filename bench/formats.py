"""The jobs that convert between Parquet and each other format."""

import bz2
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.orc
import pyarrow.parquet as pq

from bench.check import checksum_of
from bench.contenders import PROGRAM
from bench.dataset import Dataset
from bench.duel import Duel
from bench.measure import OWN_TIMES, ContenderError
from bench.sql import literal
from bench.task import Kind

type Convert = Callable[[str, str], object]

ROWS = 1_000_000
EXCEL_ROWS = 100_000


def _duckdb(source: str, target: str) -> None:
    duckdb.sql(f"SET preserve_insertion_order = false; COPY (FROM {literal(source)}) TO {literal(target)}")


def _arrow_from_bzip2(source: str, target: str) -> None:
    pl.read_csv(pyarrow.input_stream(source).read(), try_parse_dates=True).write_parquet(target, compression="snappy")


def _from_xml(source: str, target: str) -> None:
    import pandas

    pandas.read_xml(source).to_parquet(target)


def _to_xml(source: str, target: str) -> None:
    pl.read_parquet(source).to_pandas().to_xml(target, index=False)


def _to_bzip2(source: str, target: str) -> None:
    Path(target).write_bytes(bz2.compress(pl.read_parquet(source).write_csv().encode()))


# The first of each also makes towline's input, and checks its output.
READERS: dict[str, dict[str, Convert]] = {
    "jsonl": {"Polars": lambda a, b: pl.scan_ndjson(a).sink_parquet(b, compression="snappy"), "DuckDB": _duckdb},
    "avro": {"Polars": lambda a, b: pl.read_avro(a).write_parquet(b, compression="snappy")},
    "orc": {"pyarrow": lambda a, b: pq.write_table(pyarrow.orc.read_table(a), b)},
    "xlsx": {"Polars": lambda a, b: pl.read_excel(a).write_parquet(b, compression="snappy")},
    "xml": {"pandas": _from_xml},
    "csv.bz2": {"Polars": _arrow_from_bzip2},
}
WRITERS: dict[str, dict[str, Convert]] = {
    "jsonl": {"DuckDB": _duckdb, "Polars": lambda a, b: pl.scan_parquet(a).sink_ndjson(b, maintain_order=False)},
    "avro": {"Polars": lambda a, b: pl.read_parquet(a).write_avro(b, compression="snappy", name="row")},
    "orc": {"pyarrow": lambda a, b: pyarrow.orc.write_table(pq.read_table(a), b, compression="snappy")},
    "xlsx": {"Polars": lambda a, b: pl.read_parquet(a).write_excel(b)},
    "xml": {"pandas": _to_xml},
    "csv.bz2": {"Polars": _to_bzip2},
}
WRITTEN = ("jsonl", "avro", "orc")


def jobs(dataset: Callable[[int], Dataset], folder: Path) -> dict[str, Callable[[], Iterator[Duel]]]:
    return {f"format-{name}": partial(_duels, name, dataset, folder) for name in READERS}


def _duels(name: str, dataset: Callable[[int], Dataset], folder: Path) -> Iterator[Duel]:
    data = dataset(EXCEL_ROWS if name in ("xlsx", "xml") else ROWS)
    stored, out = folder / f"input.{name}", folder / "out"
    next(iter(WRITERS[name].values()))(str(data.parquet), str(stored))

    def duel(title: str, source: Path, target: Path, peers: dict[str, Convert]) -> Duel:
        def check(_: str) -> None:
            result = target.with_name("result.parquet")
            if target != result:
                next(iter(READERS[name].values()))(str(target), str(result))
            if checksum_of(Kind.PARQUET, str(result), "", data.columns) != data.checksum:
                raise ContenderError("wrong output: its rows differ from the source")

        def clean() -> None:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()

        clean()
        ends = [str(source), str(target)]
        commands = {"towline": [str(PROGRAM), "copy", *ends]}
        commands |= {peer: [sys.executable, "-m", __name__, name, peer, *ends, str(folder)] for peer in peers}
        return Duel(f"{title}, {data.rows:,} rows", commands, check, clean)

    yield duel(f"{name} to Parquet", stored, out / "result.parquet", READERS[name])
    if name in WRITTEN:
        yield duel(f"Parquet to {name}", data.parquet, out / f"result.{name}", WRITERS[name])


def _time_a_peer(name: str, peer: str, source: str, target: str, scratch: str) -> None:
    if peer == "pandas":
        __import__(peer)
    wall, cpu = time.perf_counter(), time.process_time()
    (READERS if target.endswith(".parquet") else WRITERS)[name][peer](source, target)
    (Path(scratch) / OWN_TIMES).write_text(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


if __name__ == "__main__":
    _time_a_peer(*sys.argv[1:])

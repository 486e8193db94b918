import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

TYPED = pa.table(
    {
        "flag": [True, None, False],
        "tiny": pa.array([-128, None, 127], pa.int8()),
        "small": pa.array([-32768, None, 1], pa.int16()),
        "medium": pa.array([-(2**31), None, 1], pa.int32()),
        "big": [-(2**63), None, 2**63 - 1],
        "single": pa.array([0.1, None, float("inf")], pa.float32()),
        "double": [5e-324, None, -1.5],
        "short": pa.array([Decimal("-1.50"), None, Decimal("9999999.99")], pa.decimal128(9, 2)),
        "long": pa.array([Decimal("-" + "9" * 28), None, Decimal("1e-10")], pa.decimal128(38, 10)),
        "text": ["é", None, ""],
        "bytes": [b"\0\xff", None, b""],
        "day": [dt.date(1, 1, 1), None, dt.date(9999, 12, 31)],
        "wall": [dt.datetime(1969, 12, 31, 23, 59, 58, 500001), None, dt.datetime(2024, 3, 10, 2, 30)],
        "instant": pa.array([1, None, -2_000_001], pa.timestamp("us", "UTC")),
        "list": [[1, None], None, []],
        "struct": [{"a": [{"b": "x"}]}, None, {"a": None}],
        "map": pa.array([[("k", 1), ("n", None)], None, []], pa.map_(pa.string(), pa.int64())),
    }
)


@pytest.mark.parametrize("codec", ["none", "snappy", "deflate", "zstd", "lz4"])
def test_pyarrow_reads_what_we_write(towline, tmp_path, codec):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    towline.copy("in.parquet", "out.orc", "--compression", codec)
    assert orc.read_table(tmp_path / "out.orc").cast(TYPED.schema) == TYPED


def test_we_read_what_pyarrow_writes(towline, tmp_path):
    orc.write_table(TYPED, tmp_path / "in.orc", compression="zlib")
    towline.copy("in.orc", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == TYPED.to_pydict()
    towline.copy(
        "-", "some.parquet", "--from-format", "orc", "--select", "map,flag", stdin=(tmp_path / "in.orc").read_bytes()
    )
    assert pq.read_table(tmp_path / "some.parquet").to_pydict() == TYPED.select(["map", "flag"]).to_pydict()


@pytest.mark.parametrize("splits", [1, 3, 40])
def test_stripes_are_joined_and_cut_in_order(towline, tmp_path, splits):
    table = pa.table({"i": range(100_000), "s": [None if i % 7 == 0 else f"row {i}" for i in range(100_000)]})
    pq.write_table(table, tmp_path / "in.parquet")
    towline.copy("in.parquet", "out.orc", "--splits", splits)
    assert orc.read_table(tmp_path / "out.orc") == table
    assert len(towline.copy("out.orc", "back.parquet", "--splits", 6)["splits"]) > 1
    assert pq.read_table(tmp_path / "back.parquet") == table


def test_far_years_and_nanoseconds_are_kept(towline, tmp_path):
    table = pa.table(
        {
            "far": [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999999)],
            "fine": pa.array([0, 1], pa.timestamp("ns")),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    towline.copy("in.parquet", "out.orc")
    towline.copy("out.orc", "back.parquet")
    assert pq.read_table(tmp_path / "back.parquet") == table
    assert b"9999-12-31 23:59:59.999999,1970-01-01 00:00:00.000000001" in towline.run("copy", "out.orc", "-").stdout


def test_the_second_that_orc_would_shift_is_refused(towline, tmp_path):
    pq.write_table(pa.table({"at": [dt.datetime(1969, 12, 31, 23, 59, 59, 500000)]}), tmp_path / "in.parquet")
    assert "column at" in towline.refuse("in.parquet", "out.orc")


def test_types_that_orc_lacks_keep_their_values(towline, tmp_path):
    pq.write_table(
        pa.table({"u": pa.array([2**64 - 1], pa.uint64()), "t": [dt.time(1, 2, 3)]}), tmp_path / "in.parquet"
    )
    towline.copy("in.parquet", "out.orc")
    assert orc.read_table(tmp_path / "out.orc").to_pylist() == [{"u": 2**64 - 1, "t": "01:02:03"}]


def test_no_rows_keep_the_columns(towline, tmp_path):
    pq.write_table(TYPED.slice(0, 0), tmp_path / "in.parquet")
    towline.copy("in.parquet", "out.orc")
    assert orc.read_table(tmp_path / "out.orc").column_names == TYPED.column_names
    assert towline.copy("out.orc", "back.parquet")["rows_written"] == 0


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda data: random.Random(1).randbytes(999)]
)
def test_a_damaged_file_is_named(towline, tmp_path, damage):
    orc.write_table(TYPED, tmp_path / "in.orc")
    (tmp_path / "in.orc").write_bytes(damage((tmp_path / "in.orc").read_bytes()))
    assert "in.orc" in towline.refuse("in.orc", "out.parquet")

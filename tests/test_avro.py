"""Avro, held against fastavro in both directions."""

import datetime as dt
import io
import random
import uuid
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

UTC = dt.UTC


def logical(base, name, **details):
    return {"type": base, "logicalType": name, **details}


POINT = {"type": "record", "name": "geo.point", "fields": [{"name": "x", "type": "int"}]}
FIXED_DECIMAL = {"name": "money", "size": 20} | logical("fixed", "decimal", precision=30, scale=2)

# A field's Avro type, its values, and what they are in Arrow where that differs.
CASES = {
    "flag": ("boolean", [True, False], None),
    "small": ("int", [-(2**31), 2**31 - 1], None),
    "large": (["long", "null"], [-(2**63), None], None),
    "single": ("float", [0.5, float("inf")], None),
    "real": (["null", "double"], [None, 0.1], None),
    "text": (["null", "string"], ["", "é\0"], None),
    "raw": ("bytes", [b"\xff", b""], None),
    "nothing": ("null", [None, None], None),
    "suit": ({"type": "enum", "name": "suit", "symbols": ["lo", "hi"]}, ["hi", "lo"], None),
    "pair": ({"type": "fixed", "name": "pair", "size": 2}, [b"ab", b"\0\0"], None),
    "cents": (
        logical("bytes", "decimal", precision=18, scale=2),
        [Decimal("-1.28"), Decimal("9999999999999999.99")],
        None,
    ),
    "wide": (FIXED_DECIMAL, [Decimal("-12345678901234567890123456.78"), Decimal("1.28")], None),
    "day": (logical("int", "date"), [dt.date(1, 1, 1), dt.date(9999, 12, 31)], None),
    "clock": (logical("int", "time-millis"), [dt.time(0), dt.time(23, 59, 59, 999000)], None),
    "instant": (logical("long", "timestamp-micros"), [dt.datetime(1969, 1, 1, 0, 0, 0, 1, UTC)] * 2, None),
    "wall": (logical("long", "local-timestamp-millis"), [dt.datetime(2024, 3, 10, 2, 30)] * 2, None),
    "id": (["null", logical("string", "uuid")], [uuid.UUID(int=7), None], None),
    "items": (["null", {"type": "array", "items": ["null", "long"]}], [[1, None], None], None),
    "point": (["null", POINT], [None, {"x": 1}], None),
    "points": ({"type": "map", "values": "geo.point"}, [{"a": {"x": 2}}, {}], [[("a", {"x": 2})], []]),
    "either": (
        ["null", "long", "string"],
        [1, "1"],
        [{"member0": 1, "member1": None}, {"member0": None, "member1": "1"}],
    ),
}


def avro_bytes(fields, records, **options):
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": name, "type": type_} for name, type_ in fields.items()],
    }
    file = io.BytesIO()
    fastavro.writer(file, schema, records, **options)
    return file.getvalue()


def every_type(repeats=1, **options):
    records = [{name: case[1][row] for name, case in CASES.items()} for row in (0, 1)]
    return avro_bytes({name: case[0] for name, case in CASES.items()}, records * repeats, **options)


def read_avro(path):
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2"])
def test_every_type_is_read(towline, tmp_path, codec):
    (tmp_path / "in.avro").write_bytes(every_type(codec=codec))
    towline.copy("in.avro", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        name: case[2] or case[1] for name, case in CASES.items()
    }


@pytest.mark.parametrize(("compression", "codec"), [("none", b"null"), ("snappy", b"snappy"), ("gzip:6", b"deflate")])
def test_every_type_is_written(towline, tmp_path, compression, codec):
    (tmp_path / "in.avro").write_bytes(every_type())
    towline.copy("in.avro", "out.avro", "--compression", compression)
    expected = read_avro(tmp_path / "in.avro")
    for record, either in zip(expected, CASES["either"][2], strict=True):
        record["either"] = either
    assert read_avro(tmp_path / "out.avro") == expected
    assert codec in (tmp_path / "out.avro").read_bytes()


def test_types_that_avro_lacks_are_widened_and_slices_are_right(towline, tmp_path):
    table = pa.table(
        {
            "u": pa.array([0, 2**64 - 1, 128], pa.uint64()),
            "m": pa.array([[(1, 1)], [(2, None)], None], pa.map_(pa.int8(), pa.int8())),
            "s": [{"l": ["a"]}, {"l": ["b", None]}, None],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    towline.copy("in.parquet", "out/", "--format", "avro", "--max-rows-per-file", "1")
    assert [record for path in sorted((tmp_path / "out").iterdir()) for record in read_avro(path)] == [
        {"u": 0, "m": {"1": 1}, "s": {"l": ["a"]}},
        {"u": 2**64 - 1, "m": {"2": None}, "s": {"l": ["b", None]}},
        {"u": 128, "m": None, "s": None},
    ]


@pytest.mark.parametrize("splits", [1, 7, 500])
def test_byte_ranges_hold_each_block_once(towline, tmp_path, splits):
    (tmp_path / "in.avro").write_bytes(avro_bytes({"i": "long"}, ({"i": i} for i in range(3000)), sync_interval=20))
    towline.copy("in.avro", "out.parquet", "--splits", splits, "--parallel", "3")
    assert pq.read_table(tmp_path / "out.parquet")["i"].to_pylist() == list(range(3000))


def test_pipes_and_zstd(towline):
    written = towline.run("copy", "-", "-", "--format", "avro", "--compression", "zstd", stdin=b"a,b\n1,x\n").stdout
    assert b"zstandard" in written
    assert towline.run("copy", "-", "-", "--from-format", "avro", stdin=written).stdout == b"a,b\n1,x\n"


def test_no_rows(towline, tmp_path):
    (tmp_path / "in.avro").write_bytes(avro_bytes({"i": "long"}, []))
    towline.copy("in.avro", "out.avro", "--format", "avro")
    assert read_avro(tmp_path / "out.avro") == []


def test_what_has_no_exact_form_is_refused(towline, tmp_path):
    assert "--map" in towline.refuse("-", "out.avro", stdin=b"unit price\n1\n")
    (tmp_path / "tree.avro").write_bytes(avro_bytes({"next": ["null", "r"]}, [{"next": None}]))
    assert "contains itself" in towline.refuse("tree.avro", "out.parquet")


def test_damage_is_an_error_and_never_a_crash(towline, tmp_path):
    whole = every_type(20, sync_interval=300)
    for damaged in (whole[:-1], whole[:-40], whole[:50], b"", whole[:-1] + bytes([whole[-1] ^ 1])):
        (tmp_path / "in.avro").write_bytes(damaged)
        assert "in.avro" in towline.refuse("in.avro", "out.parquet", "--splits", "3")
    choose = random.Random(1)
    for _ in range(25):
        damaged = bytearray(whole)
        damaged[choose.randrange(len(whole))] = choose.randrange(256)
        (tmp_path / "in.avro").write_bytes(damaged)
        process = towline.start("copy", "in.avro", "-")
        process.communicate()
        assert process.returncode in (0, 1)


def test_a_decimal_of_no_bytes_is_zero(towline, tmp_path):
    """Polars writes it so."""
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": "d", "type": logical("bytes", "decimal", precision=9)}],
    }
    with (tmp_path / "in.avro").open("wb") as file:
        fastavro.writer(file, schema, [{"d": b""}, {"d": b"\x07"}])
    assert towline.run("copy", "in.avro", "-").stdout == b"d\n0\n7\n"

"""Reading and writing Arrow IPC, checked with pyarrow."""

import datetime
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

FORMS = {"file": pa.ipc.new_file, "stream": pa.ipc.new_stream}


def encoded(table, form="file", rows=None, **options):
    sink = pa.BufferOutputStream()
    with FORMS[form](sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return sink.getvalue().to_pybytes()


def read_file(path):
    table = pa.ipc.open_file(path).read_all()
    table.validate(full=True)
    return table


def every_kept_type(repeats=1):
    price = pa.decimal128(9, 2)
    columns = {
        "null": (pa.null(), None),
        "Qty": (pa.uint64(), 2**64 - 1),
        "qty": (pa.bool_(), True),
        'x"y': (pa.float32(), float("inf")),
        "price": (price, Decimal("-1.25")),
        "long": (pa.decimal256(50, 21), Decimal("12345678901234567890.123456789012345678901")),
        "text": (pa.string(), "a\0é"),
        "bytes": (pa.binary(), b"\xff"),
        "day": (pa.date32(), datetime.date(1, 1, 1)),
        "instant": (pa.timestamp("ns", "America/New_York"), 1_730_611_800_000_000_000),
        "duration": (pa.duration("s"), -5),
        "interval": (pa.month_day_nano_interval(), (1, -2, 3)),
        "uuid": (pa.uuid(), uuid.UUID(int=7).bytes),
        "json": (pa.json_(), '{"a": 1}'),
        "list": (pa.list_(price), [Decimal("1.50"), None]),
        "map": (pa.map_(pa.string(), price), [("k", Decimal(1))]),
        "struct": (pa.struct([pa.field("p", price, nullable=False)]), {"p": Decimal(2)}),
    }
    return pa.table({name: pa.array([value, None, value] * repeats, kind) for name, (kind, value) in columns.items()})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("codec", [None, "zstd", "lz4"])
def test_every_type_arrives_unchanged(towline, tmp_path, form, codec):
    table = every_kept_type(3000)
    (tmp_path / "in.arrow").write_bytes(encoded(table, form, rows=7001 if codec else 401, compression=codec))
    towline.copy("in.arrow", "out.arrow", "--compression", codec or "none")
    assert read_file(tmp_path / "out.arrow").equals(table)
    assert ((tmp_path / "out.arrow").stat().st_size < table.nbytes / 2) == bool(codec)


@pytest.mark.parametrize("form", FORMS)
def test_pipes(towline, form):
    table = every_kept_type()
    done = towline.run("copy", "-", "-", "--from-format", "arrow", "--format", "arrow", stdin=encoded(table, form))
    assert pa.ipc.open_stream(done.stdout).read_all().equals(table)


def test_other_layouts_become_plain_types(towline, tmp_path):
    words = ["longer than twelve bytes", None, "", "é"] * 500
    codes = pa.array([1, None, 0, 2] * 500, pa.int8())
    table = pa.table(
        {
            "view": pa.array(words, pa.string_view()),
            "large": pa.array(words, pa.large_string()),
            "coded": pa.array(words).dictionary_encode(),
            "coded_view": pa.DictionaryArray.from_arrays(codes, pa.array(words[:3], pa.string_view())),
            "runs": pa.RunEndEncodedArray.from_arrays([3, 1000, 2000], ["a", None, "b"]),
            "vector": pa.array([[1, 2], None] * 1000, pa.list_(pa.int8(), 2)),
            "lists": pa.array([[word] for word in words], pa.large_list(pa.string_view())),
            "clock": pa.array([1, None] * 1000, pa.time32("s")),
            "flag": pa.array([2, 0] * 1000, pa.int8()).cast(pa.bool8()),
        }
    )
    (tmp_path / "in.arrow").write_bytes(encoded(table))
    towline.copy("in.arrow", "out.arrow", "--format", "arrow")
    result = read_file(tmp_path / "out.arrow")
    assert result.to_pydict() == table.to_pydict()
    assert result.schema.types[:5] == [pa.string()] * 5


def test_native_type_notes_are_kept_without_rows(towline, tmp_path):
    schema = pa.schema([pa.field("a", pa.string(), metadata={"towline.example": "inet"})])
    (tmp_path / "in.arrow").write_bytes(encoded(schema.empty_table()))
    assert towline.copy("in.arrow", "out.feather")["rows_written"] == 0
    assert read_file(tmp_path / "out.feather").schema.equals(schema, check_metadata=True)


def test_files_are_matched_by_name(towline, tmp_path):
    (tmp_path / "1.arrow").write_bytes(encoded(pa.table({"a": pa.array([1], pa.int8()), "x": [0], "b": ["p"]})))
    (tmp_path / "2.arrow").write_bytes(encoded(pa.table({"b": ["q"], "a": [1000]}), "stream"))
    assert "column x" in towline.refuse("?.arrow", "out.feather")
    towline.copy("?.arrow", "out.feather", "--select", "b,a")
    assert read_file(tmp_path / "out.feather").to_pydict() == {"b": ["p", "q"], "a": [1, 1000]}


@pytest.mark.parametrize("form", FORMS)
def test_order_is_kept_on_many_workers(towline, tmp_path, form):
    table = pa.table({"i": pa.arange(0, 5_000_000)})
    (tmp_path / "in.arrow").write_bytes(encoded(table, form, rows=100_000))
    report = towline.copy("in.arrow", "out.arrow", "--parallel", 4, "--format", "arrow")
    assert len(report["splits"]) > 1 or form == "stream"
    assert read_file(tmp_path / "out.arrow").equals(table)


def bad_inputs():
    table = pa.table({"s": ["hello", "world"]})
    stream, file = encoded(table, "stream"), encoded(table)
    required = pa.table([[1, None]], pa.schema([pa.field("n", pa.int64(), nullable=False)]))
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    return {
        "it is empty": b"",
        "not Arrow IPC": b"a,b\n1,2\n",
        "Feather version 1": b"FEA1\0\0\0\0",
        "cut short": file[:-5],
        "damaged": stream[:-20],
        "no end mark": stream[:-8],
        "more data follows": stream + stream,
        "column s": file.replace(b"world", b"wor\xffd"),
        "holds a NULL": encoded(required),
        "--select": encoded(pa.table({"u": union})),
    }


@pytest.mark.parametrize("words", bad_inputs())
def test_bad_input_is_refused(towline, tmp_path, words):
    (tmp_path / "in.arrow").write_bytes(bad_inputs()[words])
    message = towline.refuse("in.arrow", "out.csv")
    assert words in message
    assert "in.arrow" in message
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("form", FORMS)
def test_damage_never_crashes(towline, tmp_path, form):
    data = encoded(every_kept_type().append_column("coded", pa.array(["a", None, "b"]).dictionary_encode()), form)
    seeded = random.Random(7)
    for _ in range(25):
        damaged = bytearray(data)
        for _ in range(3):
            damaged[seeded.randrange(len(data))] = seeded.choice([0, 1, 0x7F, 0xFF])
        (tmp_path / "in.arrow").write_bytes(damaged)
        with towline.start("copy", "in.arrow", "-", "--format", "csv") as process:
            process.communicate()
        assert process.returncode in (0, 1)


def test_other_codecs_are_refused(towline, tmp_path):
    (tmp_path / "in.arrow").write_bytes(encoded(pa.table({"a": [1]})))
    assert "zstd" in towline.refuse("in.arrow", "out.arrow", "--compression", "gzip", status=2)

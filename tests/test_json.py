"""JSON and JSON Lines, against Python's json, DuckDB and pyarrow."""

import datetime as dt
import gzip
import json
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.readers import converted, duck

# Past the sample that types are guessed from.
MANY = 50_000


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def load(path):
    return [json.loads(line, parse_float=Decimal) for line in path.read_bytes().splitlines()]


@pytest.fixture
def read(towline):
    def read(text, *options, name="in.jsonl"):
        (towline.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return converted(towline, name, *options)

    return read


@pytest.fixture
def refuse(towline):
    def refuse(text, *options, name="in.jsonl", status=1):
        (towline.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        message = towline.refuse(name, "out.parquet", *options, status=status)
        assert not (towline.folder / "out.parquet").exists()
        return message

    return refuse


@pytest.fixture(scope="module")
def orders():
    """Strings full of what a cutter could take for structure."""
    chance = random.Random(1)
    words = ['"', "\\", '\\"', "}", "{", "],[", "\n", "é", "😀", "plain text ", '{"id": 1}']
    return [
        {
            "id": i,
            "note": "".join(chance.choices(words, k=chance.randrange(12))),
            "lines": [{"sku": f"s{j}", "price": j / 4} for j in range(i % 3)],
        }
        for i in range(MANY)
    ]


def test_values_keep_their_types(read):
    records = [
        {"i": -(2**63), "f": 1.5, "s": "007", "day": "2024-01-31", "b": True, "o": {"a": [1, None], "n": {"x": ""}}},
        {"i": 2**63 - 1, "f": 1e-300, "s": "\0\t😀", "day": "", "b": False, "o": {"a": [], "n": None}},
        {"i": None, "f": 3, "s": "null", "day": None, "b": None, "o": None},
    ]
    table = read(lines(records))
    assert table.to_pylist() == records
    assert table.schema.types[:5] == [pa.int64(), pa.float64(), pa.string(), pa.string(), pa.bool_()]


def test_fields_are_matched_by_name_and_missing_ones_are_null(read):
    table = read('{"a":1,"b":{"x":1}}\n{"b":{"y":2},"c":"z","a":2}\n{}\n')
    assert table.to_pydict() == {
        "a": [1, 2, None],
        "b": [{"x": 1, "y": None}, {"x": None, "y": 2}, None],
        "c": [None, "z", None],
    }


@pytest.mark.parametrize(
    ("numbers", "type_name"),
    [
        (["18446744073709551615", "-1"], "decimal128(38, 0)"),
        (["12345678901234567890.123456789012345678", "1"], "decimal128(38, 18)"),
        (["9007199254740993", "0.5"], "decimal128(38, 1)"),
        (["0.1", "1E+22", "-0", "5e-324"], "double"),
        (["12345678901234567890.123456789012345678901", "1"], "json"),
        (["1e999", "1"], "json"),
    ],
)
def test_numbers_keep_every_digit(read, numbers, type_name):
    column = read("".join(f'{{"n":{number}}}\n' for number in numbers))["n"]
    assert type_name in str(column.type)
    assert [Decimal(str(value)) for value in column.to_pylist()] == [Decimal(number) for number in numbers]


def test_values_without_a_common_type_are_kept_as_json(towline, read):
    records = [
        {"any": 1, "empty": {}, "map": {"k0": 0}, "inner": {"v": "1"}, "items": [1, "1", [1]]},
        {"any": "1", "empty": {}, "map": {f"k{i}": i for i in range(500)}, "inner": {"v": 1}, "items": []},
        {"any": {"a": [True, None]}, "empty": None, "map": {}, "inner": {"v": {"deep": "\n"}}, "items": None},
    ]
    table = read(lines(records))
    for name in ("any", "empty", "map"):
        assert [text and json.loads(text) for text in table[name].to_pylist()] == [record[name] for record in records]
    towline.copy("in.jsonl", "back.jsonl", "--select", ",".join(records[0]))
    assert load(towline.folder / "back.jsonl") == records


@pytest.mark.parametrize("form", ["lines", "array", "one-line array", "concatenated", "wrapped", "gzip", "pipe"])
def test_every_layout_gives_the_same_rows(towline, orders, form):
    name, options = "in.json.gz" if form == "gzip" else "in.json", []
    text = {
        "array": lambda: "[\n" + ",\r\n".join(map(json.dumps, orders)) + "\n]",
        "one-line array": lambda: json.dumps(orders, ensure_ascii=False),
        "concatenated": lambda: "".join(json.dumps(order, separators=(",\n", ":")) for order in orders),
        "wrapped": lambda: json.dumps({"before": orders[:9000], "a": {"n": "]", "the data": orders}, "z": 1}),
    }.get(form, lambda: lines(orders))().encode()
    if form == "wrapped":
        options = ["--records", "$.a['the data']"]
    if form == "pipe":
        towline.copy("-", "out.parquet", "--from-format", "json", stdin=text)
    else:
        (towline.folder / name).write_bytes(gzip.compress(text, 1) if form == "gzip" else text)
        towline.copy(name, "out.parquet", "--parallel", 3, *options)
    assert pq.read_table(towline.folder / "out.parquet").to_pylist() == orders


@pytest.mark.parametrize("splits", [2, 7, 60])
def test_byte_ranges_hold_each_line_once(towline, read, splits):
    text = '\ufeff{"a":1}\r\n\r\n  \n{"a":22}\n{"a":333}\n\n{"a":4444}'
    assert read(text, "--splits", splits)["a"].to_pylist() == [1, 22, 333, 4444]
    assert len(towline.plan("in.jsonl", "--splits", splits)["splits"]) > 1


def test_a_late_record_that_spans_lines_is_read(read, orders):
    text = lines(orders[:9000]) + lines(orders[9000:12000], indent=1)
    assert read(text, "--splits", 9).to_pylist() == orders[:12000]


def test_a_long_array_of_scalars_is_one_column(read):
    assert read(json.dumps(list(range(300_000))), name="in.json")["value"].to_pylist() == list(range(300_000))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_byte_order_marks(read, encoding):
    assert read('[{"é": "😀"}]'.encode(encoding), name="in.json").to_pylist() == [{"é": "😀"}]


def test_late_fields_and_types_are_never_dropped(towline, read):
    first = {"n": 1, "s": "x" * 100, "o": {"a": 1}, "later": None}
    last = {"n": 0.5, "s": 7, "o": {"b": 2}, "later": [1], "new": True}
    text = lines([first]) * MANY + lines([last])
    table = read(text)
    assert table.num_rows == MANY + 1
    assert table.slice(MANY).to_pylist() == [last | {"s": "7", "o": {"a": None, "b": 2}}]
    piped = towline.run("copy", "in.jsonl", "-", "--format", "jsonl", "--select", "new,s").stdout
    assert json.loads(piped.splitlines()[-1]) == {"new": True, "s": 7}


def test_a_pipe_refuses_a_field_that_comes_too_late(towline):
    text = lines([{"s": "x" * 4000}]) * 10_000 + '{"new": 1}\n'
    message = towline.refuse("-", "out.parquet", "--from-format", "jsonl", stdin=text.encode())
    assert "line 10001" in message and "new" in message and "--path" in message


def test_files_of_a_folder_are_matched_by_name(towline):
    (towline.folder / "in").mkdir()
    for i in range(20):
        (towline.folder / "in" / f"{i}.json").write_text(json.dumps({"i": i} | ({"odd": "x"} if i == 19 else {})))
    assert converted(towline, "in/").to_pydict() == {"i": list(range(20)), "odd": [None] * 19 + ["x"]}


def test_stated_types_are_parsed_from_strings(read, refuse):
    text = '{"d":"2024-01-31","t":"2024-01-31T12:00:00+02:00","n":"12","p":1.10,"o":{"a":1.50}}\n'
    types = ["d=date", "t=timestamptz", "n=integer", "p=decimal(5,2)", "o=text"]
    assert read(text, *(f"--type={given}" for given in types)).to_pylist() == [
        {
            "d": dt.date(2024, 1, 31),
            "t": dt.datetime(2024, 1, 31, 10, tzinfo=dt.UTC),
            "n": 12,
            "p": Decimal("1.10"),
            "o": '{"a":1.50}',
        }
    ]
    assert "in.jsonl, line 3: column n" in refuse('{"n":1}\n\n{"n":1.5}\n', "--type", "n=integer")


ORDERS = lines(
    [
        {"id": 1, "cart": {"by": "ann", "items": [{"sku": "a", "c d": [5, 6]}, {"sku": "b"}]}},
        {"id": 2, "cart": {"by": "bob", "items": []}},
        {"id": 3},
    ]
)


def test_unroll_gives_a_row_an_item_and_keeps_records_without_any(read):
    assert read(ORDERS, "--unroll", "$.cart.items").to_pydict() == {
        "id": [1, 1, 2, 3],
        "cart.by": ["ann", "ann", "bob", None],
        "cart.items.sku": ["a", "b", None, None],
        "cart.items.c d": [[5, 6], None, None, None],
    }


def test_paths_pick_from_the_record_and_from_the_item(read):
    paths = ["id=id", "first=$.cart.items[0].sku", "sku=$.cart.items[*].sku", "six=$.cart.items['c d'][1]"]
    assert read(ORDERS, "--unroll", "cart.items", *(f"--path={path}" for path in paths)).to_pydict() == {
        "id": [1, 1, 2, 3],
        "first": ["a", "a", None, None],
        "sku": ["a", "b", None, None],
        "six": [6, None, None, None],
    }


def test_paths_that_are_wrong_do_not_pass_unseen(towline, refuse):
    assert "--unroll" in refuse(ORDERS, "--path", "sku=$.cart.items.sku")
    assert "not a path" in refuse(ORDERS, "--path", "a=$.b[", status=2)
    assert "'cart'" in refuse(ORDERS, "--records", "$.card").replace('"', "'")
    assert "matches nothing" in towline.run("copy", "in.jsonl", "out.csv", "--path", "a=$.card").stderr


def test_records_are_taken_from_every_page(read):
    text = '{"data":[{"a":1},{"a":2}],"next":"x"}\n{"data":[]}\n{"data":null}\n{"n":[[]],"data":[{"a":3}]}'
    assert read(text, "--records", "data")["a"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a":1,"a":2}', "twice"),
        (b'{"o":{"x":null,"x":2}}', "twice"),
        (b'{"a":01}', "01"),
        (b'{"a":1.}', "1."),
        (b'{"a":tru}', "tru"),
        (b'{"a":1,}', "key"),
        (b"{'a':1}", "key"),
        (b'{"a":[1}', "comma"),
        (b'{"a":"x}', "not closed"),
        (b'{"a":"\t"}', "escape"),
        (b'{"a":"\\ud800"}', "escape"),
        (b'{"a":"\xe9"}', "--encoding"),
        (b'{"a":1', "cut short"),
        (b"[" * 5000, "deep"),
    ],
)
def test_bad_json_is_refused_with_its_line(refuse, bad, cause):
    message = refuse(b'{"a":1}\n\n' + bad)
    assert "in.jsonl, line 3" in message and cause in message


@pytest.mark.parametrize("form", ["lines", "array", "wrapped"])
def test_an_error_far_into_a_file_has_its_line(refuse, form):
    records = [json.dumps({"a": 1, "s": "x" * 100})] * MANY + ['{"a":"x"}', '{"a":1}']
    text = "\n".join(records) if form == "lines" else "[" + ",\n".join(records) + "]"
    options = ["--records", "d"] if form == "wrapped" else []
    text = f'{{"d":{text}}}' if options else text
    assert f"line {MANY + 1}: column a" in refuse(text, "--type", "a=integer", *options)
    assert ("cut short" if options else f"line {MANY + 2}") in refuse(text[:-1], *options)


def test_deep_nesting_is_kept_as_json(towline, read):
    record = json.loads('{"a":[' * 200 + "]}" * 200)
    read(lines([record]))
    towline.copy("converted.parquet", "back.jsonl")
    assert load(towline.folder / "back.jsonl") == [record]


def test_options_of_other_formats_are_refused(towline, refuse):
    assert "--delimiter" in refuse('{"a":1}', "--delimiter", ";", status=2)
    assert "--unroll" in refuse("a\n1\n", "--unroll", "a", name="in.csv", status=2)


def test_every_type_is_written(towline):
    floats = [0.1, float("nan"), float("inf"), float("-inf"), None]
    text = ['"\\\n\x01', "", "é" * 100, None, "x"]
    table = pa.table(
        {
            'a "b"': text,
            "f": floats,
            "u": pa.array([2**64 - 1, 0, None, 1, 2], pa.uint64()),
            "d": [Decimal("12345678901234567890.123456789012345678901"), None, None, None, None],
            "day": [dt.date(2024, 1, 31), None, None, None, None],
            "at": [dt.datetime(2024, 1, 31, 1, 2, 3, 400, tzinfo=dt.UTC), None, None, None, None],
            "bytes": [b"\0\xff", None, None, None, None],
            "id": pa.array([uuid.UUID(int=1).bytes, None, None, None, None], pa.uuid()),
            "json": pa.array(['{\n"a": [1]\r\n}', None, None, None, None], pa.json_()),
            "nothing": [None] * 5,
            "a name that is longer than the thirty-two bytes of one copy": [[{"x": True}], None, None, None, None],
        }
    )
    pq.write_table(table, towline.folder / "in.parquet")
    towline.copy("in.parquet", "out.jsonl")
    records = load(towline.folder / "out.jsonl")
    assert [record['a "b"'] for record in records] == text
    assert [record["f"] for record in records] == [Decimal("0.1"), "NaN", "Infinity", "-Infinity", None]
    assert list(records[0].values())[2:] == [
        2**64 - 1,
        table["d"][0].as_py(),
        "2024-01-31",
        "2024-01-31 01:02:03.0004+00",
        "\\x00ff",
        str(uuid.UUID(int=1)),
        {"a": [1]},
        None,
        [{"x": True}],
    ]
    assert list(records[1].values())[3:] == [None] * 8


@pytest.mark.parametrize("name", ["out.json", "out.json.gz", "out.ndjson.gz"])
@pytest.mark.parametrize("count", [0, 1, MANY])
def test_written_files_are_valid_at_any_size(towline, orders, name, count):
    pq.write_table(pa.Table.from_pylist(orders).slice(0, count), towline.folder / "in.parquet", row_group_size=9000)
    towline.copy("in.parquet", name, "--parallel", 3, "--splits", 5)
    data = (towline.folder / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    assert (list(map(json.loads, data.splitlines())) if "ndjson" in name else json.loads(data)) == orders[:count]


def test_duckdb_reads_what_we_write_and_we_read_what_it_writes(towline):
    query = "select i, i / 7 f, 'n' || chr(1 + i::int % 500) s, {'l': [i, null]} o from range(3000) t(i)"
    duck(f"copy ({query}) to '{towline.folder}/duck.json'")
    towline.copy("duck.json", "ours/", "--format", "jsonl", "--compression", "zstd")
    assert duck(f"select * from read_json('{towline.folder}/ours/*.jsonl.zst') order by i") == duck(query)


def test_numbers_of_a_csv_file_are_written_as_numbers(towline):
    written = towline.run("copy", "-", "-", "--format", "json", stdin=b"n,s\n1,007\n").stdout
    assert json.loads(written) == [{"n": 1, "s": "007"}]


@pytest.mark.parametrize("old", [b'{"a":1}\n', b'{"a":1}'])
def test_lines_are_appended_to_a_file(towline, tmp_path, old):
    (tmp_path / "out.jsonl").write_bytes(old)
    towline.copy("-", "out.jsonl", "--mode", "append", stdin=b"a\n2\n")
    assert (tmp_path / "out.jsonl").read_bytes() == b'{"a":1}\n{"a":2}\n'

"""Writing CSV and TSV, checked with DuckDB, pyarrow and Python's own readers."""

import bz2
import csv
import datetime
import gzip
import io
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pytest
from support.readers import duck


@pytest.fixture
def source(tmp_path):
    def save(**columns):
        pyarrow.feather.write_feather(pa.table(columns), tmp_path / "in.arrow", chunksize=5000)
        return "in.arrow"

    return save


@pytest.fixture
def written(towline, source):
    def write(*options, **columns):
        return towline.run("copy", source(**columns), "-", "--format", "csv", *options).stdout.decode()

    return write


def test_duckdb_reads_back_every_type(towline, tmp_path):
    """K1, K2 and K3: all digits, special values, and instants whatever the zone."""
    towline.env["TZ"] = "America/New_York"
    columns = {
        "ubigint": ["18446744073709551615", "0"],
        "bigint": ["-9223372036854775808", "7"],
        "decimal(38,18)": ["12345678901234567890.123456789012345678", "-0.000000000000000001"],
        "double": ["nan", "-inf", "5e-324", "0.1", "1e22"],
        "float": ["3.4028235e38", "0.1"],
        "boolean": ["true", "false"],
        "date": ["infinity", "-infinity", "12345-06-07", "0001-01-01"],
        "timestamp": ["2024-03-10 02:30:00", "infinity", "1969-12-31 23:59:59.999999"],
        "timestamp_ns": ["2024-01-01 00:00:00.000000001"],
        "timestamptz": ["2024-11-03 05:30:00+00", "2024-11-03 06:30:00+00"],
        "time": ["00:00:00", "23:59:59.25"],
        "uuid": ["00112233-4455-6677-8899-aabbccddeeff"],
        "integer[]": ["[1, NULL]", "[]"],
    }
    values = ", ".join(f'unnest({texts}::text[]::{kind}[]) "{kind}"' for kind, texts in columns.items())
    duck(f"copy (select {values}) to '{tmp_path}/in.parquet'")
    towline.copy("in.parquet", "out.csv")
    types = {kind: kind for kind in columns}
    read = "select columns(*)::text from "
    assert duck(f"{read} read_csv('{tmp_path}/out.csv', types={types})") == duck(f"{read} '{tmp_path}/in.parquet'")


def test_a_day_before_christ_keeps_its_era(written):
    assert written(d=pa.array([-735160], pa.date32())) == "d\n0044-03-15 BC\n"


@pytest.mark.parametrize("null", ["", "NULL", "\\N"])
def test_null_and_odd_text_stay_distinct(towline, source, tmp_path, null):
    """K5."""
    values = [None, "", "NULL", "\\N", " ", "\\.", "a\0b", 'x"y', "a,b", "a\nb", "\r", "#", "\ufeff", "é" * 100 + '"']
    towline.copy(source(a=values, b=values), "out.csv", "--null", null)
    options = pyarrow.csv.ConvertOptions(null_values=[null], strings_can_be_null=True, quoted_strings_can_be_null=False)
    table = pyarrow.csv.read_csv(tmp_path / "out.csv", convert_options=options)
    assert table.to_pydict() == {"a": values, "b": values}
    read = f"read_csv('{tmp_path}/out.csv', nullstr='{null}', allow_quoted_nulls=false, header=true)"
    assert duck(f"from {read}") == list(zip(values, values, strict=True))


def test_what_a_reader_could_mistake_is_quoted(written):
    assert written(v=["\\.", "NULL", " ", "#1", "a#"]) == 'v\n"\\."\n"NULL"\n" "\n"#1"\na#\n'


def test_a_blank_line_for_null_is_pointed_out(towline, source):
    assert "--null" in towline.run("copy", source(v=[1, None]), "out.csv").stderr


def test_names_are_unchanged(towline, tmp_path):
    """K8."""
    names = ["Qty", "qty", 'x"y', "order", "p%", "a,b", "a\nb", ""]
    pyarrow.feather.write_feather(pa.table({name: [1] for name in names}), tmp_path / "in.arrow")
    towline.copy("in.arrow", "out.csv")
    assert pyarrow.csv.read_csv(tmp_path / "out.csv").column_names == names


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], 'n,d,s\n-1.50,2024-01-31,"a""b\\;"\n0.00,,\n'),
        (["--no-header", "--delimiter", ";", "--decimal", ","], '-1,50;2024-01-31;"a""b\\;"\n0,00;;\n'),
        (["--no-header", "--decimal", ","], '"-1,50",2024-01-31,"a""b\\;"\n"0,00",,\n'),
        (["--no-header", "--delimiter=-"], '"-1.50"-"2024-01-31"-"a""b\\;"\n0.00--\n'),
        (["--no-header", "--null", "0.00"], '-1.50,2024-01-31,"a""b\\;"\n"0.00",0.00,0.00\n'),
        (["--no-header", "--escape", "\\"], '-1.50,2024-01-31,"a\\"b\\\\;"\n0.00,,\n'),
        (["--no-header", "--quote", "'", "--delimiter", ";"], "-1.50;2024-01-31;'a\"b\\;'\n0.00;;\n"),
        (["--no-header", "--quote", "none"], '-1.50,2024-01-31,a"b\\;\n0.00,,\n'),
        (["--no-header", "--date-format", "%b %d, %Y"], '-1.50,"Jan 31, 2024","a""b\\;"\n0.00,,\n'),
    ],
)
def test_dialects(written, options, expected):
    columns = {"n": [Decimal("-1.50"), Decimal(0)], "d": [datetime.date(2024, 1, 31), None], "s": ['a"b\\;', None]}
    assert written(*options, **columns) == expected


def test_tsv(towline, source, tmp_path):
    towline.copy(source(a=["x,y", "x\ty"], b=[1, 2]), "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == 'a\tb\nx,y\t1\n"x\ty"\t2\n'


@pytest.mark.parametrize(
    ("value", "options", "status", "words"),
    [
        ("a,b", ["--quote", "none"], 1, ["column v", '"a,b"', "--quote"]),
        ("", ["--quote", "none"], 1, ["column v", "--null"]),
        ("5 €", ["--encoding", "latin1"], 1, ["column v", "€", "--encoding"]),
        ("¥", ["--encoding", "cp932"], 1, ["column v", "¥"]),
        ("€", ["--encoding", "ascii//translit"], 1, ["column v", "€"]),
        (datetime.date(1950, 1, 1), ["--date-format", "%d.%m.%y"], 1, ["column v", "1950-01-01", "century"]),
        (datetime.datetime(2024, 1, 1, 1, 2, 3), ["--date-format", "%F %H:%M"], 1, ["column v", "seconds"]),
        ("a", ["--date-format", "%m/%Y"], 2, ["--date-format"]),
        ("a", ["--encoding", "klingon"], 2, ["klingon"]),
        ("a", ["--null", "a,b"], 2, ["--null"]),
        ("a", ["--delimiter", '"'], 2, ["--delimiter"]),
        ("a", ["--compression", "brotli"], 2, ["gzip"]),
    ],
)
def test_what_would_be_lost_is_refused(towline, source, tmp_path, value, options, status, words):
    message = towline.refuse(source(v=[value]), "out.csv", *options, status=status)
    assert all(word in message for word in words), message
    assert not (tmp_path / "out.csv").exists()


def many_rows(count=40_000):
    seeded = random.Random(1)
    return {"i": list(range(count)), "s": [f'é"{i},\n' * seeded.randrange(1, 16) for i in range(count)]}


def parsed(text):
    names, *rows = csv.reader(io.StringIO(text, newline=""))
    assert names == ["i", "s"]
    return {"i": [int(row[0]) for row in rows], "s": [row[1] for row in rows]}


@pytest.mark.parametrize("encoding", ["latin1", "utf-16", "utf-16le", "utf-8-sig"])
def test_encodings_have_at_most_one_mark(towline, source, tmp_path, encoding):
    columns = many_rows(12_000)
    towline.copy(source(**columns), "out.csv", "--encoding", encoding)
    assert parsed((tmp_path / "out.csv").read_bytes().decode(encoding)) == columns


@pytest.mark.parametrize(
    ("extension", "codec"),
    [("gz", "gzip"), ("gz", "gzip:1"), ("gz", "gzip:6"), ("zst", "zstd"), ("lz4", "lz4"), ("bz2", "bzip2")],
)
def test_compressed_members_are_one_file(towline, source, tmp_path, extension, codec):
    columns = many_rows()
    path = tmp_path / f"out.csv.{extension}"
    towline.copy(source(**columns), path, "--compression", codec)
    assert parsed(pa.input_stream(path).read().decode()) == columns
    if extension in ("gz", "zst"):
        assert duck(f"select count(*), sum(length(s)) from '{path}'") == [(40_000, sum(map(len, columns["s"])))]


@pytest.mark.parametrize(("extension", "module"), [("gz", gzip), ("bz2", bz2)])
def test_a_compressed_file_of_nothing_is_valid(towline, source, tmp_path, extension, module):
    towline.copy(source(v=pa.array([], pa.int8())), f"out.csv.{extension}", "--no-header")
    data = (tmp_path / f"out.csv.{extension}").read_bytes()
    assert data
    assert module.decompress(data) == b""


def test_a_huge_value_among_small_ones_arrives_whole(written):
    """K6."""
    huge = 'x"' * 6_000_000
    assert written(v=["a", huge, "b"]) == 'v\na\n"' + huge.replace('"', '""') + '"\nb\n'


def test_appending_keeps_crlf(towline, source, tmp_path):
    (tmp_path / "out.csv").write_bytes(b"a,b\r\n1,x\r\n")
    towline.copy(source(a=[2, 3], b=["y", None]), "out.csv", "--mode", "append")
    assert (tmp_path / "out.csv").read_bytes() == b"a,b\r\n1,x\r\n2,y\r\n3,\r\n"

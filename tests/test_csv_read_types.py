"""A guessed type never changes a value, and a stated one takes it exactly or refuses."""

import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_csv_read import notes, read, refusal, save

BEYOND_THE_SAMPLE = 600_000

TEXT = [
    ["007", "8"],
    ["+1", "2"],
    [" 1", "2 "],
    ["-0", "1"],
    ["1e5", "12E3"],
    ["1.", "2.5"],
    ["00.5", "1.5"],
    ["9223372036854775808", "1"],
    ["0.1234567890123456789012345678901234567890", "1"],
    ["9007199254740993", "1.5e-3"],
    ["1", "NULL"],
    ["1", "NA"],
    ["1", ""],
    ["NaN", "inf"],
    ["t", "f"],
    ["true", "1"],
    ["12:30", "01:15"],
    ["2024-02-30", "2024-02-01"],
    ["13/01/2024", "01/13/2024"],
    ["01/02/03", "04/05/06"],
    ["2024-01-31 10:00:00", "2024-01-31 10:00:00Z"],
    ["1000-01-01 00:00:00.000000001", "2000-01-01 00:00:00"],
    ["1,2", "3,4"],
    ["100,200,300", "1"],
    ["192.168.100.200", "172.160.100.100"],
    ["555 123 456", "555 123 457"],
]

TYPED = [
    (["-9223372036854775808", "0"], pa.int64(), [-(2**63), 0]),
    (["21168.23", "3"], pa.decimal128(18, 2), [Decimal("21168.23"), 3]),
    (["1.234", "-0.5"], pa.decimal128(18, 3), [Decimal("1.234"), Decimal("-0.5")]),
    (["12345678901234567890.12", "1.00"], pa.decimal128(38, 2), [Decimal("12345678901234567890.12"), 1]),
    (["0.30000000000000004", "2.5"], pa.float64(), [0.1 + 0.2, 2.5]),
    (["1e-05", "-Infinity"], pa.float64(), [1e-5, float("-inf")]),
    (["TRUE", "false"], pa.bool_(), [True, False]),
    (["2024/2/29", "1999/12/31"], pa.date32(), [date(2024, 2, 29), date(1999, 12, 31)]),
    (["Jan 5, 2024", "March 15, 2024"], pa.date32(), [date(2024, 1, 5), date(2024, 3, 15)]),
    (["12:30:00", "00:00:00.25"], pa.time64("us"), [time(12, 30), time(0, 0, 0, 250000)]),
    (["2024-01-31T12:30", "2024-02-01"], pa.timestamp("us"), [datetime(2024, 1, 31, 12, 30), datetime(2024, 2, 1)]),
    (["1/31/2024 1:05 PM", "2/1/2024 0:00"], pa.timestamp("us"), [datetime(2024, 1, 31, 13, 5), datetime(2024, 2, 1)]),
    (
        ["2024-01-31 12:00:00+02", "2024-01-31T12:00:00Z"],
        pa.timestamp("us", "UTC"),
        [datetime(2024, 1, 31, 10, tzinfo=UTC), datetime(2024, 1, 31, 12, tzinfo=UTC)],
    ),
    (["1970-01-01 00:00:00.000000001", "1970-01-01 00:00:01"], pa.timestamp("ns"), [1, 10**9]),
]


def as_columns(columns):
    rows = [[f"c{i}" for i in range(len(columns))], *zip(*columns, strict=True)]
    return "".join(",".join(f'"{value}"' for value in row) + "\n" for row in rows)


def test_values_that_a_type_would_change_stay_text(towline):
    assert [column.to_pylist() for column in read(towline, as_columns(TEXT)).columns] == TEXT


def test_types_are_guessed(towline):
    table = read(towline, as_columns([texts for texts, _, _ in TYPED]))
    assert [column.combine_chunks() for column in table.columns] == [pa.array(v, type) for _, type, v in TYPED]


def test_one_restart_settles_every_column(towline):
    late = "word,007,2.125,1e-30,5,2024-01-31 10:00:00,-0\n"
    content = "a,b,c,d,e,f,g\n" + "1,2,0.5,0.5,,2024-01-31,0\n" * 50_000 + late
    tables = [read(towline, content, "--splits", splits) for splits in (1, 5)]
    assert tables[0] == tables[1]
    assert tables[0].take([0, 50_000]).to_pydict() == {
        "a": ["1", "word"],
        "b": ["2", "007"],
        "c": [Decimal("0.5"), Decimal("2.125")],
        "d": [0.5, 1e-30],
        "e": [None, 5],
        "f": [datetime(2024, 1, 31), datetime(2024, 1, 31, 10)],
        "g": ["0", "-0"],
    }


@pytest.mark.parametrize(
    ("usual", "late"),
    [("1", "word"), ("1", "007"), ("1", "-0"), ("1", "+1"), ("1", '""'), ("1.5", "01.5"), ("1.5", "1.5 "), ("", "x")],
)
def test_late_value_is_not_changed(towline, usual, late):
    column = read(towline, "v\n" + f"{usual}\n" * 2 * BEYOND_THE_SAMPLE + f"{late}\n")["v"]
    assert (column[0].as_py(), column[-1].as_py()) == (usual or None, late.strip('"'))


def test_types_are_settled_before_anything_goes_to_a_pipe(towline):
    save(towline, "v\n" + "1\n" * BEYOND_THE_SAMPLE + "word\n")
    table = pq.read_table(io.BytesIO(towline.run("copy", "in.csv", "-", "--format", "parquet").stdout))
    assert table["v"].unique().to_pylist() == ["1", "word"]


def test_late_rows_or_other_columns_settle_a_spelling(towline):
    table = read(towline, "day;n\n" + "01/02/2024;1,234\n" * 100_000 + "01/13/2024;1,5\n")
    assert table.slice(0, 1).to_pylist() == [{"day": date(2024, 1, 2), "n": Decimal("1.234")}]
    table = read(towline, "a;b;c;d\n01/02/2024;13/02/2024;1,234;0,5\n")
    assert (table["a"][0].as_py(), table["c"][0].as_py()) == (date(2024, 2, 1), Decimal("1.234"))


def test_options_settle_an_ambiguous_spelling(towline):
    content = "day;n\n01/02/2024;1.234\n"
    assert read(towline, content, "--date-format", "%d/%m/%Y", "--decimal", ",").to_pylist() == [
        {"day": date(2024, 2, 1), "n": 1234}
    ]
    assert read(towline, content, "--type", "day=text", "--decimal", ".").to_pylist() == [
        {"day": "01/02/2024", "n": Decimal("1.234")}
    ]


def test_stated_types_take_any_exact_spelling(towline):
    content = 'a;b;c;d;e\n007;1,5;31.01.2024;t;1\n"";"";"";"";""\n'
    table = read(towline, content, "--type", "A=smallint,b=double,c=date,d=boolean,e=text")
    assert table.schema.types == [pa.int16(), pa.float64(), pa.date32(), pa.bool_(), pa.string()]
    assert table.to_pydict() == {
        "a": [7, None],
        "b": [1.5, None],
        "c": [date(2024, 1, 31), None],
        "d": [True, None],
        "e": ["1", ""],
    }


def test_stated_type_learns_a_late_spelling(towline):
    content = "a\tb\n" + "1\t\n" * BEYOND_THE_SAMPLE + "2,5\t31.01.2024\n"
    table = read(towline, content, "--type", "a=double,b=date")
    assert table.slice(BEYOND_THE_SAMPLE).to_pylist() == [{"a": 2.5, "b": date(2024, 1, 31)}]


def test_stated_type_refuses_with_file_line_and_column(towline):
    content = 'a,b\n"x""\n""",1\n' + "y,2\n" * BEYOND_THE_SAMPLE + "z,2.5\n"
    message = refusal(towline, content, "--type", "b=integer", "--splits", 3)
    assert f'in.csv, line {BEYOND_THE_SAMPLE + 4}: column b: "2.5" does not fit integer' in message


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,b\n1,1\n2,2\n3,n/a\n", 'column b: kept as text because of "n/a"'),
        ('"a","b"\n"1",""\n"2","2.5"\n', 'column b: kept as text because of ""; with --type set to decimal(18,1)'),
        ("a, b\n1, 2\n", "the space after each delimiter is kept"),
    ],
)
def test_what_keeps_numbers_as_text_is_named(towline, content, note):
    assert note in notes(towline, content)
    assert pq.read_schema(towline.folder / "out.parquet").types == [pa.int64(), pa.string()]


@pytest.mark.parametrize("texts", [("a;b\n1;1,5\n", "a,b\n2,1.234\n"), ("a,b\n1,1.5\n", "a;b\n2;1.234\n")])
def test_a_file_is_not_read_by_the_decimal_mark_of_another_dialect(towline, texts):
    for number, text in enumerate(texts):
        save(towline, text, f"many/{number}.csv")
    assert "decimal marks may differ" in towline.refuse("many/", "out.parquet")

"""--where on a source that is a file."""

import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.feather
import pytest
from support.readers import duck


@pytest.fixture
def save(tmp_path):
    def write(columns):
        table = pa.table(columns)
        table = table.append_column("id", pa.arange(0, len(table)))
        pyarrow.feather.write_feather(table, tmp_path / "in.arrow")
        return table

    return write


@pytest.fixture
def matching(towline):
    def ids(condition):
        done = towline.run(
            "copy", "in.arrow", "-", "--format", "csv", "--no-header", "--select", "id", "--where", condition
        )
        return [int(line) for line in done.stdout.split()]

    return ids


@pytest.mark.parametrize(
    "condition",
    [
        "n % 7 = 3 and s like '%1%' -- a remark",
        "n is null or price > 99.5",
        "list[2] > 8000 or point.x in (1, 2, 3, 5, 8, 13, 2100, 8999)",
        "n in (select * from range(2040, 2060))",
        "s = 'x);' or \"a b\"",
        "true",
        "null",
    ],
)
def test_matches_are_duckdbs(towline, save, tmp_path, condition):
    numbers = [None if i % 11 == 0 else i for i in range(9000)]
    table = save(
        {
            "n": numbers,
            "s": [f"row {n}" for n in numbers],
            "price": [Decimal(i) / 4 for i in range(9000)],
            "list": [n and [0, n] for n in numbers],
            "point": [n and {"x": n} for n in numbers],
            "a b": [n == 4097 for n in numbers],
            "u": pa.array([uuid.UUID(int=i).bytes for i in range(9000)], pa.uuid()),
            "towline_row": pa.nulls(9000),
        }
    )
    towline.copy("in.arrow", "all.parquet")
    towline.copy("in.arrow", "out.arrow", "--where", condition)
    expected = duck(f"select id from '{tmp_path}/all.parquet' where {condition}\norder by id")
    assert (
        pyarrow.feather.read_table(tmp_path / "out.arrow").to_pylist()
        == table.take(pa.array([row[0] for row in expected], pa.int64())).to_pylist()
    )


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        (pa.array([0, 1], pa.timestamp("s")), "v >= '1970-01-01 00:00:00.4'"),
        (pa.array([0, 1], pa.timestamp("ns")), "v > timestamp '1970-01-01'"),
        (pa.array([0, 1], pa.timestamp("ns")), "v = '1970-01-01 00:00:00.000000001'"),
        (pa.array([0, 3600 * 10**9], pa.timestamp("ns", "Asia/Tokyo")), "v = '1970-01-01 01:00' and hour(v) = 1"),
        (pa.array([Decimal(1), Decimal("1.000000000000000001")], pa.decimal256(60, 30)), "v > 1"),
        (pa.array([2**64 - 2, 2**64 - 1], pa.uint64()), "v = 18446744073709551615"),
        (pa.array([uuid.UUID(int=i).bytes for i in (1, 2)], pa.uuid()), f"v = '{uuid.UUID(int=2)}'"),
        (pa.array(['{"a": 1}', '{"a": 2}'], pa.json_()), "(v->>'a') = '2'"),
        (pa.array([[("k", 1)], [("k", 2)]], pa.map_(pa.string(), pa.int8())), "v['k'] = 2"),
        (pa.array([1, 90], pa.duration("s")), "v > interval 1 minute"),
    ],
)
def test_comparisons_are_exact_in_any_time_zone(towline, save, matching, values, condition):
    towline.env["TZ"] = "America/New_York"
    save({"v": values})
    assert matching(condition) == [1]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1], pa.timestamp("ns", "UTC")),
        pa.array([1], pa.time64("ns")),
        pa.array([[1]], pa.list_(pa.duration("ns"))),
        pa.array([(0, 0, 1)], pa.month_day_nano_interval()),
        pa.array([Decimal(10**50)], pa.decimal256(60, 0)),
    ],
)
def test_a_value_that_duckdb_would_change_is_refused_only_where_it_is_used(towline, save, matching, values):
    save({"v": values})
    assert "cannot compare column v exactly" in towline.refuse("in.arrow", "out.csv", "--where", "v is not null")
    assert matching("id = 0") == [0]


def test_names_that_differ_only_in_case_are_not_confused(towline, save, matching):
    """K8."""
    save({"Qty": [1, 2], "qty": [2, 1]})
    assert "ignores case" in towline.refuse("in.arrow", "out.csv", "--where", "qty = 1", status=2)
    assert matching("ID = 1") == [1]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("nothing > 1", "nothing"),
        ("v >", "syntax error"),
        ("v > avg(v)", "aggregate"),
        ("row_number() over () < 5", "window"),
        ("v = ?", "not one condition"),
        ("true) union all select (99", "not one condition"),
        ("true); select (1", "multiple statements"),
        ("v in (select * from 'other.csv')", "disabled"),
    ],
)
def test_what_is_not_one_condition_on_a_row_is_wrong_usage(towline, save, tmp_path, condition, words):
    save({"v": [1]})
    (tmp_path / "other.csv").write_text("v\n1\n")
    assert words in towline.refuse("in.arrow", "out.csv", "--where", condition, status=2)
    assert not (tmp_path / "out.csv").exists()


def test_a_condition_that_fails_on_a_value_fails_the_copy(towline, save):
    save({"v": ["1", "two"]})
    assert "two" in towline.refuse("in.arrow", "out.csv", "--where", "v::int > 0")

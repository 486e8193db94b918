"""A file's decimal mark, and the values that only PostgreSQL has, survive also where no Arrow type carries them."""

from decimal import Decimal

import pytest

WIDE_NUMBERS = ["numeric", "numeric(50,2)", "money"]


def load(towline, postgres, kind, text, *options, name="t.csv"):
    postgres.execute(f"CREATE TABLE t (id int, v {kind})")
    (towline.folder / name).write_text(text)
    return (name, postgres.url, *options)


def numbers_in(postgres):
    return [value for (value,) in postgres.rows("SELECT v::numeric FROM t ORDER BY id")]


@pytest.mark.parametrize("kind", WIDE_NUMBERS)
@pytest.mark.parametrize("options", [(), ("--decimal", ",")])
def test_decimal_commas_reach_a_column_that_no_decimal_holds(towline, postgres, kind, options):
    towline.copy(*load(towline, postgres, kind, 'id;v\n1;1.234\n2;1,50\n3; -007 \n4;""\n', *options))
    assert numbers_in(postgres) == [1234, Decimal("1.5"), -7, None]


def test_a_decimal_comma_in_xml_does_too(towline, postgres):
    text = "<t><r><id>1</id><v>1.234,5</v></r><r><id>2</id><v>1,5</v></r></t>"
    towline.copy(*load(towline, postgres, "numeric", text, "--from-decimal", ",", name="t.xml"))
    assert numbers_in(postgres) == [Decimal("1234.5"), Decimal("1.5")]


def test_a_mark_that_may_be_either_is_refused(towline, postgres):
    assert "--decimal" in towline.refuse(*load(towline, postgres, "numeric", "id;v\n1;1.234\n"))


def test_money_is_read_as_the_server_writes_it(towline, postgres):
    towline.copy(*load(towline, postgres, "money", 'id,v\n1,"$1,234.50"\n2,-$0.25\n'))
    assert numbers_in(postgres) == [Decimal("1234.5"), Decimal("-0.25")]


def test_a_comma_in_money_is_never_passed_over(towline, postgres):
    arguments = load(towline, postgres, "money", "id;v\n1;1,50\n", "--type", "v=text")
    assert '"1,50" needs a decimal point' in towline.refuse(*arguments)


@pytest.mark.parametrize("by_way_of_parquet", [False, True])
def test_every_number_is_written_with_the_decimal_comma(towline, postgres, by_way_of_parquet):
    query = "SELECT 1.234 a, 1.5::money b, 1.5::numeric(8,2) c, '1.5' d, NULL::numeric e"
    source = [postgres.url, "-", "--query", query]
    if by_way_of_parquet:
        towline.copy(postgres.url, "t.parquet", "--query", query)
        source = ["t.parquet", "-"]
    assert towline.run("copy", *source, "--decimal", ",").stdout == b'a,b,c,d,e\n"1,234","1,50","1,50",1.5,\n'


@pytest.mark.parametrize("rows_before", [1, 30_000])
def test_nan_and_infinity_come_back_from_csv(towline, postgres, rows_before):
    """K2. The later ones lie beyond the sample."""
    postgres.execute(
        "CREATE TABLE t (d date, z timestamptz, n numeric(8,2)); CREATE TABLE back (LIKE t);"
        f"INSERT INTO t SELECT '2024-01-31', '2024-01-31 10:00:00.25Z', 1.5 FROM generate_series(1, {rows_before});"
        "INSERT INTO t VALUES ('-infinity', 'infinity', 'NaN'), (NULL, NULL, NULL)"
    )
    towline.copy(postgres.url, "back.csv", "--table", "t")
    assert towline.copy("back.csv", postgres.url)["rows_written"] == rows_before + 2
    assert postgres.rows("SELECT t::text FROM t EXCEPT ALL SELECT back::text FROM back") == []


def test_infinity_lets_no_other_word_in(towline, postgres):
    assert "line 3" in towline.refuse(*load(towline, postgres, "date", "id,v\n1,infinity\n2,today\n"))


def test_an_interval_can_be_given_the_type_interval(towline, postgres):
    spans = "'1 year 2 mons -3 days 4:05:06.5', '-1 day', '-100:00:01', '0'"
    query = f"SELECT unnest(ARRAY[{spans}]::interval[]) v"
    done = towline.run("copy", postgres.url, "-", "--query", query, "--type", "v=interval")
    assert done.stdout.split() == [b"v", b"P1Y2M-3DT4H5M6.5S", b"P-1D", b"PT-100H-1S", b"PT0S"]


def test_a_filter_cannot_reach_past_the_splits(towline, numbers):
    options = ["--table", "t", "--where", "id = 1) OR (id = 2", "--split-by", "id", "--splits", 2]
    assert towline.copy(numbers.url, "t.csv", *options)["rows_written"] == 2

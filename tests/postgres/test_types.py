"""Every type arrives exact, and comes back as the same type."""

import datetime as dt
import decimal
import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import sql
from support.postgres_checks import columns_of, notes_of, tables_of
from support.readers import duck

USER_TYPES = """
    CREATE EXTENSION hstore; CREATE EXTENSION citext;
    CREATE TYPE mood AS ENUM ('lo', 'hi', 'so, "so"');
    CREATE TYPE pair AS (n int, label text, at timestamptz, price money);
    CREATE DOMAIN ints AS int[];
    CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE >= 0);
    CREATE SCHEMA "Odd (1)"; CREATE DOMAIN "Odd (1)"."co""de(2)" AS varchar(3);
"""

# Those whose binary form every server shares.
PORTABLE = {
    "boolean": ["true", "false"],
    "smallint": ["-32768", "32767"],
    "integer": ["-2147483648", "2147483647"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "oid": ["0", "4294967295"],
    "real": ["NaN", "-Infinity", "1e-45", "0.1", "-0"],
    "double precision": ["NaN", "Infinity", "5e-324", "0.30000000000000004", "-0"],
    "numeric(8,2)": ["0", "-0.01", "999999.99", "10000"],
    "numeric(18,0)": ["999999999999999999", "-100000000000000000"],
    "numeric(38,10)": ["9999999999999999999999999999.9999999999", "-0.0000000001"],
    "numeric(38,38)": ["0.99999999999999999999999999999999999999", "1e-38"],
    "numeric(50,10)": ["1234567890123456789012345678901234567890.0123456789"],
    "numeric": ["12345678901234567890.123456789012345678901", "1.50", "NaN", "-Infinity", "1e-200"],
    "money": ["-92233720368547758.08", "1234.56"],
    "text": ["", "NULL", "\\N", " ", "\\.", "a\tb\r\nc\\", 'é😀,"', "x" * 70],
    "varchar(5)": ["ééééé", "a  "],
    "char(3)": ["a", ""],
    "bpchar": ["ab "],
    "name": ["n"],
    '"char"': ["a", ""],
    "bytea": ["\\x", "\\x00ff5c0a"],
    "uuid": ["00112233-4455-6677-8899-aabbccddeeff"],
    "json": ['{"b": 1,  "b": 2}', "null"],
    "jsonb": ['{"a": [1.10, null]}', '"\\n"'],
    "date": ["0044-03-15 BC", "4714-11-24 BC", "5874897-12-31", "1999-12-31"],
    "time": ["00:00", "23:59:59.999999"],
    "time(2)": ["01:02:03.45"],
    "timetz": ["12:00:00.5+05:30"],
    "timestamp": ["2024-03-10 02:30", "4714-11-24 00:00 BC", "294246-01-01 00:00:00.000001"],
    "timestamp(3)": ["1969-12-31 23:59:59.999"],
    "timestamptz": ["2024-11-03 05:30+00", "2024-11-03 06:30+00", "0001-01-01 00:00+00 BC"],
    "interval": ["1 year -2 days +00:00:00.000001", "-1 day -02:00", "178000000 years"],
    "interval year to month": ["14 months"],
    "interval day to second(2)": ["3 days 00:00:01.25"],
    "interval(1)": ["0.5 s"],
    "bit(3)": ["101"],
    "varbit(9)": ["", "101"],
    "inet": ["10.0.0.1", "::1/64"],
    "cidr": ["10.0.0.0/8"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "point": ["(0.1,0.30000000000000004)"],
    "line": ["{1,2,3}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)"],
    "path": ["[(0,0),(1,1)]"],
    "polygon": ["((0,0),(1,1),(1,0))"],
    "circle": ["<(0,0),1>"],
    "int4range": ["[1,5)", "empty"],
    "daterange": ["[2024-02-01,infinity)"],
    "tstzrange": ["[2024-02-01 00:00:00.5+00,)"],
    "tsvector": ["'a':1 'b c':2"],
    "pg_lsn": ["16/B374D848"],
    "integer[]": ["{1,NULL}", "{}"],
    "text[]": ['{"",NULL,"NULL","a,\\"b\\\\"," "}'],
    "varchar(2)[]": ["{ab,c}"],
    "boolean[]": ["{t,NULL,f}"],
    "bytea[]": ['{"\\\\x00"}'],
    "numeric(5,2)[]": ["{1.5,NULL}"],
    "numeric[]": ["{1.50,NaN}"],
    "money[]": ["{1000.5}"],
    "uuid[]": ["{00112233-4455-6677-8899-aabbccddeeff}"],
    "jsonb[]": ['{"{\\"a\\": 1}"}'],
    "timestamptz[]": ['{"2024-01-01 00:00+00"}'],
    "interval[]": ['{"1 day"}'],
    "box[]": ["{(1,1),(0,0);(2,2),(0,0)}"],
    "mood": ["hi", 'so, "so"'],
    "ints": ["{1,2}"],
    "price": ["12.5"],
    '"Odd (1)"."co""de(2)"': ["abc"],
}
LOCAL = {
    "mood[]": ['{lo,"so, \\"so\\""}'],
    "price[]": ["{1.25}"],
    "ints[]": ['{"{1,2}","{}"}'],
    "pair": ["(,,,)", '(1,"a,b",2024-01-01 00:00+00,1000)'],
    "pair[]": ['{"(1,x,,)"}'],
    "hstore": ['"a"=>"1", "b"=>NULL'],
    "citext": ["MiXed"],
    "regclass": ["pg_class"],
    "regtype": ["mood"],
    "xml": ["<a>é</a>text"],
    "tsquery": ["a & !b"],
    "int4multirange": ["{[1,2),[5,7)}"],
    "jsonpath": ["$.a"],
    "int2vector": ["1 2"],
    "tid": ["(1,2)"],
    "xid8": ["5"],
}
ODD = {
    "numeric(8,2)": ["1.5", "NaN"],
    "numeric(30,2)": ["NaN"],
    "date": ["infinity", "-infinity", "0044-03-15 BC"],
    "time": ["24:00", "01:02:03.5"],
    "timestamp": ["-infinity", "2024-03-10 02:30", "294276-12-31 23:59:59.999999"],
    "timestamptz(3)": ["infinity", "2024-11-03 05:30:00.5+00"],
    "timestamptz": ["294250-06-01 00:00+00"],
    "integer[]": ["{1,NULL}", "{}", "{{1,2},{3,4}}"],
    "varchar(3)[]": ["[0:1]={a,b}"],
    "date[]": ["{infinity,2024-02-01}"],
    "numeric(4,1)[]": ["{NaN}"],
    "interval[]": ["{{1 day},{2 days}}"],
}


def make_table(database, samples):
    """A column for each type, with its samples and then NULLs."""
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(samples))
    database.execute(f"CREATE TABLE t (id int NOT NULL, {columns})")
    for row in range(max(map(len, samples.values())) + 1):
        values = [sql.quote(texts[row] if row < len(texts) else None) for texts in samples.values()]
        database.execute(f"INSERT INTO t VALUES ({row}, {', '.join(values)})")


def contents(database, table):
    """Each value as the server spells it, by type."""
    columns = columns_of(database, table)
    return {
        (kind, not_null): database.rows(f"SELECT num_nulls({name}), format('%s', {name}) FROM {table} ORDER BY id")
        for name, kind, not_null in columns
    }


@pytest.fixture
def pair_of_databases(postgres, other):
    """Their types have different OIDs, and their settings would garble values if they were left on."""
    for database, style, zone in ((postgres, "SQL, DMY", "Asia/Kathmandu"), (other, "German, MDY", "America/New_York")):
        database.execute(USER_TYPES)
        for setting in (
            f"DateStyle = '{style}'",
            f"TimeZone = '{zone}'",
            "IntervalStyle = sql_standard",
            "extra_float_digits = -5",
            "bytea_output = escape",
            "standard_conforming_strings = off",
            "client_encoding = LATIN1",
            "array_nulls = off",
            "xmloption = document",
        ):
            database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    return postgres, other


@pytest.mark.parametrize("samples", [PORTABLE, PORTABLE | LOCAL, ODD], ids=["portable", "all", "odd"])
def test_every_type_survives_every_route(towline, pair_of_databases, samples):
    source, target = pair_of_databases
    make_table(source, samples)
    expected = contents(source, "t")

    towline.copy(source.url, target.url, "--table", "t")
    assert contents(target, "t") == expected
    for file in ("t.parquet", "t.arrow"):
        towline.copy(source.url, file, "--table", "t")
        towline.copy(file, target.url, "--to-table", "back")
        assert contents(target, "back") == expected, file
        target.execute("DROP TABLE back")

    text = towline.run("copy", source.url, "-", "--table", "t", "--format", "csv").stdout
    towline.copy(source.url, "t.csv", "--table", "t")
    assert (towline.folder / "t.csv").read_bytes() == text
    target.execute("TRUNCATE t")
    with target.execute("").copy("COPY t FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(text)
    assert contents(target, "t") == expected

    if samples is not ODD:
        towline.copy("t.csv", target.url, "--mode", "replace")
        assert contents(target, "t") == expected


def test_types_with_a_binary_encoder_come_back(towline, pair_of_databases):
    source, target = pair_of_databases
    kept = "boolean smallint integer bigint oid real double numeric(8 numeric(18 numeric(38 numeric(5, text varchar"
    kept += " char( bytea uuid json date time(2 timestamp mood ints price"
    samples = {name: texts for name, texts in PORTABLE.items() if name.startswith(tuple(kept.split()))}
    del samples["daterange"]
    make_table(source, samples | {"mood[]": LOCAL["mood[]"], "price[]": LOCAL["price[]"]})
    towline.copy(source.url, "t.parquet", "--table", "t")
    target.execute(
        "CREATE TABLE log (query text); CREATE TABLE t ({});".format(
            ", ".join(f"{name} {kind} {'NOT NULL' * required}" for name, kind, required in columns_of(source, "t"))
        )
        + "CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN INSERT INTO log VALUES (current_query()); RETURN NULL; END$$;"
        "CREATE TRIGGER log AFTER INSERT ON t EXECUTE FUNCTION log()"
    )
    towline.copy("t.parquet", target.url)
    assert contents(target, "t") == contents(source, "t")
    assert "FORMAT binary" in target.value("SELECT query FROM log")


def test_other_readers_see_natural_types(towline, postgres):
    query = """SELECT 1.50::numeric(8,2) a, 12345678901234567890.123456789012345678901 b, '0044-03-15 BC'::date c,
        timestamp '2024-03-10 02:30' d, '{1,NULL}'::int[] e, '00112233-4455-6677-8899-aabbccddeeff'::uuid f,
        '1 day'::interval g, '-1234.5'::money h, '\\x00'::bytea i, timestamptz '2024-11-03 05:30+00' j"""
    towline.copy(postgres.url, "q.parquet", "--query", query)
    assert duck(f"SELECT * REPLACE (c::text AS c, epoch(j) AS j) FROM '{towline.folder}/q.parquet'") == [
        (
            decimal.Decimal("1.50"),
            "12345678901234567890.123456789012345678901",
            "0044-03-15 (BC)",
            dt.datetime(2024, 3, 10, 2, 30),
            [1, None],
            uuid.UUID("00112233-4455-6677-8899-aabbccddeeff"),
            "1 day",
            "-1234.50",
            b"\0",
            1730611800,
        )
    ]


def test_random_decimals_match_the_server_both_ways(towline, postgres):
    generator = random.Random(1)
    shapes = [(p, s) for p in (1, 4, 9, 15, 16, 17, 18, 19, 20, 37, 38) for s in {0, 1, 2, 3, 4, 7, p - 1, p} if s <= p]

    def draw(precision, scale):
        digits = generator.randint(0, precision)
        number = generator.randrange(10**digits) * 10 ** generator.randint(0, precision - digits)
        return decimal.Decimal(f"{generator.choice('+-')}{number}e-{scale}")

    rows = [(row, *(draw(*shape) for shape in shapes)) for row in range(200)]
    postgres.execute(f"CREATE TABLE t (id int, {', '.join(f'c{p}_{s} numeric({p},{s})' for p, s in shapes)})")
    with postgres.execute("").copy("COPY t FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    towline.copy(postgres.url, "t.parquet", "--table", "t")
    assert [tuple(row.values()) for row in pq.read_table(towline.folder / "t.parquet").to_pylist()] == rows
    towline.copy("t.parquet", postgres.url, "--to-table", "back")
    assert postgres.rows("SELECT back::text FROM back ORDER BY id") == postgres.rows(
        "SELECT t::text FROM t ORDER BY id"
    )


@pytest.mark.parametrize("split", [["--splits", 6], ["--split", "none"]], ids=["pages", "stream"])
def test_only_columns_with_odd_values_become_text(towline, postgres, split):
    postgres.execute(
        """CREATE TABLE t AS SELECT id, CASE id WHEN 9 THEN 'infinity' ELSE date '2024-01-01' END AS early,
           (CASE id WHEN 199999 THEN 'NaN' ELSE 1.0 END)::numeric(4,1) AS late,
           date '2024-01-01' AS plain, repeat('x', 80)
           FROM generate_series(1, 200000) id"""
    )
    report = towline.copy(postgres.url, "t.parquet", "--table", "t", "--parallel", 3, *split)
    assert "--type early=text" in notes_of(report) and "--type late=text" in notes_of(report)
    table = pq.read_table(towline.folder / "t.parquet")
    assert table.schema.types[1:4] == [pa.string(), pa.string(), pa.date32()]
    assert table["id"].to_pylist() == list(range(1, 200001))
    assert (table["early"][8].as_py(), table["late"][199998].as_py()) == ("infinity", "NaN")


def test_odd_values_reach_a_pipe_and_obey_type(towline, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 'infinity'::date a, date '2024-01-31' b, date '2024-01-31' c")
    done = towline.run("copy", postgres.url, "-", "--table", "t", "--format", "parquet", "--type", "b=text")
    table = pq.read_table(pa.BufferReader(done.stdout))
    assert table.to_pylist() == [{"a": "infinity", "b": "2024-01-31", "c": dt.date(2024, 1, 31)}]
    assert table.schema.field("b").metadata[b"towline.postgres.type"] == b"date"
    assert "infinity" in towline.refuse(postgres.url, "t.parquet", "--table", "t", "--type", "a=date")


def test_a_huge_value_arrives_whole(towline, postgres):
    postgres.execute(
        "CREATE TABLE t AS SELECT id, repeat('xy', CASE id WHEN 500 THEN 15000000 WHEN 501 THEN 200000 ELSE 1 END) v "
        "FROM generate_series(1, 1000) id"
    )
    towline.copy(postgres.url, "t.arrow", "--table", "t")
    towline.copy("t.arrow", postgres.url, "--to-table", "back")
    assert postgres.value("SELECT count(*) FROM t JOIN back USING (id) WHERE t.v = back.v") == 1000


def test_other_encodings_are_converted_or_refused(towline, postgres):
    with postgres.server.new_database("ENCODING LATIN1 TEMPLATE template0") as latin:
        latin.execute("""CREATE TABLE "é" AS SELECT 'café'::text AS "ü" """)
        towline.copy(latin.url, postgres.url, "--table", "é")
        assert postgres.rows('SELECT "ü" FROM "é"') == [("café",)]
        message = towline.refuse(postgres.url, latin.url, "--query", "SELECT '😀' AS v", "--to-table", "t")
        assert "column v" in message and "LATIN1" in message
        assert tables_of(latin) == ["é"]
    with postgres.server.new_database("ENCODING SQL_ASCII TEMPLATE template0") as raw:
        assert "0xe9" in towline.refuse(raw.url, "t.parquet", "--query", "SELECT chr(233) AS v")


def test_type_metadata_is_only_a_name(towline, postgres):
    postgres.execute("CREATE TABLE victim (i int)")
    names = {
        "a": "no_such_type",
        "b": "text); DROP TABLE victim; --",
        "c": "varchar(0)",
        "d": "record",
        "e": "VARCHAR (7)",
        "f": "int DEFAULT 1",
    }
    fields = [pa.field(name, pa.string(), metadata={"towline.postgres.type": kind}) for name, kind in names.items()]
    fields.append(pa.field("stale", pa.float64(), metadata={"towline.postgres.type": "integer"}))
    table = pa.table([["1"]] * len(names) + [[1.5]], schema=pa.schema(fields))
    pq.write_table(table, towline.folder / "t.parquet")
    assert "no_such_type" in notes_of(towline.copy("t.parquet", postgres.url))
    kinds = [kind for _, kind, _ in columns_of(postgres, "t")]
    assert kinds == ["text", "text", "text", "text", "character varying(7)", "text", "double precision"]
    assert tables_of(postgres) == ["t", "victim"]


def test_a_domain_of_the_same_name_is_not_trusted(towline, postgres, other):
    postgres.execute("CREATE DOMAIN d AS int; CREATE TABLE t AS SELECT 7::d v")
    other.execute("CREATE DOMAIN d AS real; CREATE TABLE t (v d)")
    towline.copy(postgres.url, other.url, "--table", "t")
    assert other.rows("SELECT v FROM t") == [(7.0,)]


def test_arrow_types_get_columns_that_hold_them(towline, postgres):
    cases = [
        (pa.array([-128], pa.int8()), "smallint", "-128"),
        (pa.array([4000000000], pa.uint32()), "bigint", "4000000000"),
        (pa.array([2**64 - 1], pa.uint64()), "numeric(20,0)", "18446744073709551615"),
        (pa.array([decimal.Decimal("1" * 45)], pa.decimal256(50, 2)), "numeric(50,2)", "1" * 45 + ".00"),
        (pa.array([1000], pa.timestamp("ns")), "timestamp without time zone", "1970-01-01 00:00:00.000001"),
        (pa.array([1], pa.timestamp("s", "Asia/Tokyo")), "timestamp with time zone", "1970-01-01 00:00:01+00"),
        (pa.array([-1500], pa.duration("ms")), "interval", "-00:00:01.5"),
        (pa.array([(1, -2, 3000)], pa.month_day_nano_interval()), "interval", "1 mon -2 days +00:00:00.000003"),
        (pa.array([[1, None]], pa.list_(pa.uint8())), "smallint[]", "{1,NULL}"),
        (pa.array([[[1], [2, 3]]]), "jsonb", "[[1], [2, 3]]"),
        (pa.array([{"a": 1}]), "jsonb", '{"a": 1}'),
        (pa.array([None]), "text", None),
    ]
    table = pa.table({f"c{i}": array for i, (array, _, _) in enumerate(cases)})
    with pa.ipc.new_file(towline.folder / "t.arrow", table.schema) as writer:
        writer.write(table)
    towline.copy("t.arrow", postgres.url)
    found = [(kind, postgres.value(f"SELECT {name}::text FROM t")) for name, kind, _ in columns_of(postgres, "t")]
    assert found == [case[1:] for case in cases]


def load_one(towline, postgres, kind, value):
    postgres.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (amount {kind})")
    pq.write_table(
        pa.table({"amount": value if isinstance(value, pa.Array) else [value]}), towline.folder / "t.parquet"
    )
    return "t.parquet", postgres.url


def test_the_server_is_left_nothing_to_round_or_cut(towline, postgres):
    postgres.execute("CREATE DOMAIN short AS varchar(2)")
    for kind, value in [
        ("numeric(8,2)", decimal.Decimal("1.234")),
        ("numeric(8,2)", 1.234),
        ("numeric(8,2)", "1.234"),
        ("numeric(8,2)", "1e-3"),
        ("numeric(50,2)", decimal.Decimal("1.234")),
        ("numeric(4,2)", 100),
        ("numeric(5,2)[]", [1.234]),
        ("numeric(5,2)[]", '{1,"1.234"}'),
        ("money", "1.234"),
        ("integer", 1.5),
        ("smallint", 40000),
        ("real", 0.1),
        ("real", 16777217),
        ("timestamp(0)", dt.datetime(2024, 1, 1, 0, 0, 0, 500000)),
        ("timestamp(0)", "2024-01-01 00:00:00.5"),
        ("timestamp", pa.array([1], pa.timestamp("ns"))),
        ("timestamp", pa.array([-(2**63) + 1], pa.timestamp("us"))),
        ("timestamp", "2024-01-01 00:00:00+02"),
        ("time(0)", dt.time(1, 2, 3, 4)),
        ("timetz(0)", "01:02:03.5+00"),
        ("date", dt.datetime(2024, 1, 1, 12)),
        ("date", "today"),
        ("date", pa.array([-(2**31) + 10957], pa.date32())),
        ("date[]", '{"2024-01-01 12:00"}'),
        ("interval", pa.array([1], pa.duration("ns"))),
        ("interval(0)", "1.5 seconds"),
        ("interval year to month", dt.timedelta(days=1)),
        ("interval day", "1 day 02:00:00"),
        ("interval day", "1.5 days"),
        ("interval year", "P13M"),
        ("interval hour", "01:30:00"),
        ("varchar(2)", "ab "),
        ("varchar(2)[]", '{"ab "}'),
        ("short", "abc"),
        ("char(2)", "abc"),
        ("name", "n" * 64),
        ('"char"', "ab"),
        ("text", "a\0b"),
        ("text[]", ["a\0b"]),
        ("jsonb", "{"),
        ("inet", "not an address"),
    ]:
        assert "column amount" in towline.refuse(*load_one(towline, postgres, kind, value)), (kind, value)
        assert postgres.value("SELECT count(*) FROM t") == 0


def test_values_that_fit_another_type_are_cast(towline, postgres):
    for kind, value, expected in [
        ("numeric(8,2)", "1.2300", "1.23"),
        ("numeric(8,2)", "125e-2", "1.25"),
        ("numeric(8,2)", 7, "7.00"),
        ("numeric", -(2**63), "-9223372036854775808"),
        ("numeric", decimal.Decimal("0.10"), "0.10"),
        ("numeric", 0.1, "0.1"),
        ("integer", "42", "42"),
        ("real", 0.5, "0.5"),
        ("text", 42, "42"),
        ("bytea", b"a\0b", "\\x610062"),
        ("date", dt.datetime(2024, 1, 1), "2024-01-01"),
        ("interval day", dt.timedelta(0), "00:00:00"),
        ("interval hour to minute", "-1 day +02:30:00", "-1 days +02:30:00"),
        ("interval year", "P24M", "2 years"),
        ("bigint[]", pa.array([[1]], pa.list_(pa.int8())), "{1}"),
        ("integer[]", "[1,null]", "{1,NULL}"),
        ("varchar(2)[]", "{ ab , NULL}", "{ab,NULL}"),
        ("jsonb", [1, 2], "[1, 2]"),
    ]:
        towline.copy(*load_one(towline, postgres, kind, value))
        assert postgres.value("SELECT amount::text FROM t") == expected, (kind, value)

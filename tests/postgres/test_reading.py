"""Every kind of relation is read once, in even pieces, with the user's SQL meaning what it means in psql."""

import pyarrow.parquet as pq
import pytest
from support.postgres_checks import ALL_IDS, ids_in, notes_of

PARTITIONS = """
    CREATE TABLE p (id int NOT NULL, pad text) PARTITION BY RANGE (id);
    CREATE TABLE p_rest PARTITION OF p DEFAULT;
    CREATE TABLE p_high (pad text, id int NOT NULL) PARTITION BY RANGE (id);
    CREATE TABLE p_high_a PARTITION OF p_high FOR VALUES FROM (10000) TO (35000);
    CREATE TABLE p_high_b PARTITION OF p_high FOR VALUES FROM (35000) TO (39000);
    ALTER TABLE p ATTACH PARTITION p_high FOR VALUES FROM (10000) TO (39000);
    CREATE TABLE p_empty PARTITION OF p FOR VALUES FROM (-5) TO (0);
    CREATE TABLE "p ""low""\" PARTITION OF p FOR VALUES FROM (0) TO (10000);
    INSERT INTO p SELECT * FROM t ORDER BY id;
"""


def copy_ids(towline, url, table, *options):
    report = towline.copy(url, "out.parquet", "--table", table, "--mode", "replace", "--parallel", 3, *options)
    return ids_in(towline.folder / "out.parquet"), report


def split_rows(report):
    return [split["rows"] for split in report["splits"]]


def test_a_keyless_table_is_cut_into_even_page_ranges(towline, numbers):
    ids, report = copy_ids(towline, numbers.url, "t", "--splits", 8)
    assert ids == ALL_IDS
    assert report["consistency"] == "snapshot"
    assert split_rows(report) == pytest.approx([5000] * 8, rel=0.03)
    assert len(towline.copy(numbers.url, "parts/", "--table", "t", "--parallel", 2)["splits"]) > 1


def test_stale_statistics_are_not_believed(towline, postgres):
    postgres.execute(
        "CREATE TABLE t WITH (autovacuum_enabled = off) AS "
        "SELECT id, repeat('x', 900) pad FROM generate_series(1, 400) id;"
        "ANALYZE t; INSERT INTO t SELECT id, repeat('x', 90) FROM generate_series(401, 40000) id"
    )
    assert towline.plan(postgres.url, "--table", "t")["estimated_rows"] == pytest.approx(40000, rel=0.2)
    assert sorted(copy_ids(towline, postgres.url, "t", "--splits", 4)[0]) == ALL_IDS


def test_empty_relations_keep_their_columns(towline, postgres):
    postgres.execute("CREATE TABLE t (id int); CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE bare ()")
    for table in ("t", "p"):
        assert copy_ids(towline, postgres.url, table, "--splits", 4)[0] == []
    assert "no columns" in towline.refuse(postgres.url, "bare.parquet", "--table", "bare")


def test_partitions_are_read_in_the_order_of_their_bounds(towline, numbers):
    numbers.execute(PARTITIONS)
    ids, report = copy_ids(towline, numbers.url, "p", "--splits", 5)
    assert ids == ALL_IDS
    assert split_rows(report) == pytest.approx([8000] * 5, rel=0.05)

    ids, report = copy_ids(towline, numbers.url, "p", "--splits", 4, "--where", "p.id BETWEEN 35000 AND 38999")
    assert ids == list(range(35000, 39000))
    assert split_rows(report) == pytest.approx([1000] * 4, rel=0.1)


def test_small_partitions_share_a_split(towline, postgres):
    postgres.execute(
        "CREATE TABLE p (id int) PARTITION BY LIST (id);"
        + "".join(f"CREATE TABLE p{i} PARTITION OF p FOR VALUES IN ({i});" for i in range(100))
        + "INSERT INTO p SELECT generate_series(0, 99, 2)"
    )
    ids, report = copy_ids(towline, postgres.url, "p")
    assert (ids, len(report["splits"])) == (list(range(0, 100, 2)), 1)


def test_inheritance_children_are_part_of_their_parent(towline, numbers):
    numbers.execute(
        """CREATE TABLE a (id int); CREATE TABLE b (extra int) INHERITS (a); CREATE TABLE c () INHERITS (a);
           CREATE TABLE both_ () INHERITS (b, c);
           INSERT INTO a SELECT id FROM t WHERE id % 3 = 0; INSERT INTO b SELECT id FROM t WHERE id % 3 = 1;
           INSERT INTO both_ SELECT id FROM t WHERE id % 3 = 2"""
    )
    assert sorted(copy_ids(towline, numbers.url, "a", "--splits", 4)[0]) == ALL_IDS


def test_views_materialized_views_and_foreign_tables(towline, numbers):
    numbers.execute(
        """CREATE VIEW v AS SELECT * FROM t; CREATE MATERIALIZED VIEW m AS SELECT * FROM t;
           CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
           CREATE TABLE mixed (id int) PARTITION BY RANGE (id);
           CREATE FOREIGN TABLE f PARTITION OF mixed FOR VALUES FROM (1) TO (4) SERVER files OPTIONS (program 'seq 3');
           CREATE TABLE near PARTITION OF mixed DEFAULT; INSERT INTO mixed SELECT id FROM t WHERE id > 3"""
    )
    for table, options, splits in [("v", [], 1), ("v", ["--split-by", "id"], 4), ("m", [], 4), ("mixed", [], 4)]:
        ids, report = copy_ids(towline, numbers.url, table, "--splits", 4, *options)
        assert (sorted(ids), len(report["splits"])) == (ALL_IDS, splits), table
    assert "no snapshot covers" in notes_of(report)
    assert copy_ids(towline, numbers.url, "f")[0] == [1, 2, 3]


@pytest.mark.parametrize("scheme", ["range", "hash"])
def test_a_grant_on_the_parent_is_enough(towline, numbers, role, scheme):
    if scheme == "range":
        numbers.execute(PARTITIONS)
    else:
        numbers.execute(
            "CREATE TABLE p (LIKE t) PARTITION BY HASH (id);"
            + "".join(f"CREATE TABLE p{i} PARTITION OF p FOR VALUES WITH (MODULUS 3, REMAINDER {i});" for i in range(3))
            + "INSERT INTO p SELECT * FROM t"
        )
    numbers.execute(f"GRANT SELECT ON p TO {role}")
    ids, report = copy_ids(towline, numbers.url_for(role), "p", "--splits", 5)
    assert sorted(ids) == ALL_IDS
    assert split_rows(report) == pytest.approx([8000] * 5, rel=0.1)


def test_grants_on_columns_are_enough(towline, numbers, role):
    url = numbers.url_for(role)
    assert "permission denied" in towline.refuse(url, "out.parquet", "--table", "t")
    numbers.execute(f"GRANT SELECT (id) ON t TO {role}")
    assert "--select id" in towline.refuse(url, "out.parquet", "--table", "t")
    assert copy_ids(towline, url, "t", "--select", "id")[0] == ALL_IDS
    ids, report = copy_ids(towline, url, "t", "--select", "id", "--split-by", "id", "--splits", 4)
    assert (sorted(ids), len(report["splits"])) == (ALL_IDS, 4)


def test_row_security_is_refused_unless_accepted(towline, numbers, role):
    numbers.execute(
        f"""{PARTITIONS} GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role};
            ALTER TABLE p ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON p USING (id % 2 = 0)"""
    )
    url = numbers.url_for(role)
    for source in (["--table", "p"], ["--query", "SELECT id FROM p"]):
        assert "--allow-row-security" in towline.refuse(url, "out.parquet", *source)
    ids, report = copy_ids(towline, url, "p", "--allow-row-security", "--splits", 4)
    assert ids == ALL_IDS[1::2]
    assert "row-level security" in notes_of(report)


def test_a_filter_that_an_index_answers_is_one_query(towline, numbers):
    numbers.execute("CREATE INDEX ON t (id); ANALYZE t")
    ids, report = copy_ids(towline, numbers.url, "t", "--where", "id < 10")
    assert (ids, report["consistency"]) == (ALL_IDS[:9], "single-query")
    assert "page ranges" in towline.plan(numbers.url, "--table", "t", "--where", "id > 10")["method"]


def test_the_users_sql_keeps_its_meaning(towline, postgres):
    postgres.execute(
        f"""CREATE SCHEMA s; CREATE FUNCTION s.one() RETURNS int LANGUAGE sql AS 'SELECT 1';
            CREATE TABLE s.t AS SELECT id, timestamptz '2024-01-31 13:00+00' + id * interval '1 hour' AS at
            FROM generate_series(1, 3) id;
            ALTER DATABASE {postgres.name} SET search_path = s;
            ALTER DATABASE {postgres.name} SET TimeZone = 'Asia/Tokyo';
            ALTER DATABASE {postgres.name} SET DateStyle = 'SQL, DMY'"""
    )
    assert copy_ids(towline, postgres.url, "t", "--where", "at::date = '01/02/2024' AND id > one() -- why")[0] == [2, 3]
    towline.copy(postgres.url, "q.parquet", "--query", "SELECT * FROM t ORDER BY id DESC;", "--limit", 2)
    assert ids_in(towline.folder / "q.parquet") == [3, 2]


def test_the_servers_timeouts_do_not_end_a_copy(towline, postgres):
    postgres.execute(
        f"ALTER DATABASE {postgres.name} SET statement_timeout = 300;"
        f"ALTER DATABASE {postgres.name} SET idle_in_transaction_session_timeout = 300"
    )
    towline.copy(postgres.url, postgres.url, "--query", "SELECT 1 id FROM pg_sleep(0.7)", "--to-table", "t")
    assert postgres.rows("TABLE t") == [(1,)]


def test_bad_queries_are_refused_and_change_nothing(towline, numbers):
    numbers.execute("CREATE SEQUENCE s")
    for query, expected in [
        ("SELECT 1 a, 2 a", "two columns are named"),
        ("SELECT nope FROM t", '"nope" does not exist'),
        ("DELETE FROM t RETURNING *", "syntax error"),
        ("SELECT nextval('s')", "read-only"),
        ("SELECT 1 / (39000 - id) FROM t", "division by zero"),
    ]:
        assert expected in towline.refuse(numbers.url, "out.parquet", "--query", query)
    assert not (towline.folder / "out.parquet").exists()
    assert numbers.value("SELECT count(*) FROM t") == 40000


def test_names_are_found_as_typed_or_as_sql(towline, postgres):
    tables = ['"Orders"', "orders", '"a.b"', '"My S"."x""y"', "s.lines", '"my-table"', '"back\\slash\'"', "x" * 63]
    postgres.execute('CREATE SCHEMA "My S"; CREATE SCHEMA s')
    for number, table in enumerate(tables):
        postgres.execute(f"CREATE TABLE {table} AS SELECT {number} AS id")
    typed = {"Orders": 0, "ORDERS": 1, "public.Orders": 0, "a.b": 2, "S.Lines": 4, "my-table": 5, "back\\slash'": 6}
    for name, number in (typed | {table: number for number, table in enumerate(tables)}).items():
        assert copy_ids(towline, postgres.url, name)[0] == [number], name
    assert "did you mean s.lines" in towline.refuse(postgres.url, "x.parquet", "--table", "lines")
    for name in ("x" * 64, "orders; DROP TABLE orders", '"', "a.b.c.d", "."):
        assert "no table or view" in towline.refuse(postgres.url, "x.parquet", "--table", name)


def test_column_names_arrive_unchanged(towline, postgres, other):
    postgres.execute(
        'CREATE TABLE "a.b" ("Qty" int, qty int, "x""y" int, "order" int, "p%" int, "p$" int, "{}" int);'
        'INSERT INTO "a.b" VALUES (1, 2, 3, 4, 5, 6, 7)'
    )
    towline.copy(postgres.url, "t.parquet", "--table", '"a.b"')
    expected = {"Qty": 1, "qty": 2, 'x"y': 3, "order": 4, "p%": 5, "p$": 6, "{}": 7}
    assert pq.read_table(towline.folder / "t.parquet").to_pylist() == [expected]
    towline.copy(postgres.url, other.url, "--table", '"a.b"')
    assert other.value('SELECT to_json(t) FROM "a.b" t') == expected


def test_not_null_is_promised_only_where_it_holds(towline, postgres):
    if postgres.value("SELECT current_setting('server_version_num')::int") < 180000:
        pytest.skip("NOT NULL constraints can be NOT VALID from version 18")
    postgres.execute(
        "CREATE TABLE t (id int NOT NULL, v int); INSERT INTO t VALUES (1, NULL);"
        "ALTER TABLE t ADD CONSTRAINT later NOT NULL v NOT VALID"
    )
    towline.copy(postgres.url, "t.parquet", "--table", "t")
    assert [field.nullable for field in pq.read_schema(towline.folder / "t.parquet")] == [False, True]

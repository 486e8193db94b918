"""Create, append and replace happen whole or not at all, and keep what belongs to the table."""

import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.postgres_checks import (
    columns_of,
    error_of,
    notes_of,
    report_of,
    tables_of,
    wait_for_no_sessions,
    wait_for_session,
)

# Large enough to be replaced by TRUNCATE.
LARGE = """
    ALTER TABLE t ALTER pad SET STORAGE PLAIN;
    INSERT INTO t SELECT -id, repeat('o', 7000) FROM generate_series(1, 4500) id
"""


def write(towline, **columns):
    pq.write_table(pa.table(columns), towline.folder / "t.parquet")
    return "t.parquet"


def ids(database, table="t"):
    return [value for (value,) in database.rows(f"SELECT id FROM {table} ORDER BY id")]


def start_stalled(towline, source, target, mode):
    """A load that has sent its first rows, and waits for `source` to release advisory lock 1."""
    source.execute("SELECT pg_advisory_lock(1)")
    where = "id < 40000 OR pg_advisory_xact_lock_shared(1) IS NOT NULL"
    options = ["--table", "t", "--where", where, "--splits", 4, "--parallel", 2, "--mode", mode, "--json"]
    process = towline.start("copy", source.url, target.url, *options)
    wait_for_session(source, "wait_event = 'advisory'")
    wait_for_session(target, "query LIKE 'COPY %FROM STDIN%'")
    return process


def test_create_loads_in_parallel_and_keeps_not_null(towline, numbers, other):
    numbers.execute("ALTER TABLE t ALTER id SET NOT NULL")
    process = start_stalled(towline, numbers, other, "create")
    assert "t" not in tables_of(other)
    numbers.execute("SELECT pg_advisory_unlock(1)")
    assert report_of(process)["rows_written"] == 40000
    assert ids(other) == ids(numbers)
    assert columns_of(other, "t") == [("id", "integer", True), ("pad", "text", False)]
    assert tables_of(other) == ["t"]
    assert other.rows("SELECT conname FROM pg_constraint WHERE conname LIKE '%towline%'") == []


def test_the_modes(towline, postgres):
    source = write(towline, id=[1, 2])
    for mode in ("append", "replace"):
        towline.copy(source, postgres.url, "--to-table", f"new_{mode}", "--mode", mode)
        assert ids(postgres, f"new_{mode}") == [1, 2]
    postgres.execute("CREATE TABLE t (note text DEFAULT 'kept', \"ID\" smallint)")
    towline.copy(source, postgres.url)
    assert "--mode append" in towline.refuse(source, postgres.url)
    towline.copy(source, postgres.url, "--mode", "append")
    assert postgres.rows("TABLE t") == [("kept", 1), ("kept", 2)] * 2
    assert "no column" in towline.refuse(write(towline, id=[1], extra=[1]), postgres.url, "--mode", "replace")
    towline.copy(
        postgres.url, postgres.url, "--query", "SELECT 1 id WHERE false", "--to-table", "t", "--mode", "replace"
    )
    assert postgres.rows("TABLE t") == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
@pytest.mark.parametrize("mode", ["create", "append", "replace"])
def test_a_run_that_dies_changes_nothing(towline, numbers, other, mode, how):
    if mode != "create":
        other.execute("CREATE TABLE t (id int, pad text); INSERT INTO t VALUES (-1)")
    before = tables_of(other)
    process = start_stalled(towline, numbers, other, mode)
    assert mode == "create" or ids(other) == [-1]
    process.send_signal(how)
    error_of(process, -how if how == signal.SIGKILL else 130)
    if how == signal.SIGINT:
        wait_for_no_sessions(numbers)
        assert tables_of(other) == before
    wait_for_no_sessions(other)
    assert mode == "create" or ids(other) == [-1]
    towline.copy(write(towline, id=[1]), other.url, "--to-table", "later")
    assert tables_of(other) == ["later", *before]


def test_a_live_runs_staging_is_left_alone(towline, numbers, other):
    other.execute("CREATE TABLE towline_staging_area (id int)")
    process = start_stalled(towline, numbers, other, "create")
    towline.copy(write(towline, id=[1]), other.url, "--to-table", "meanwhile")
    numbers.execute("SELECT pg_advisory_unlock(1)")
    report_of(process)
    assert tables_of(other) == ["meanwhile", "t", "towline_staging_area"]


def test_a_table_made_meanwhile_is_not_overwritten(towline, numbers, other):
    process = start_stalled(towline, numbers, other, "create")
    other.execute("CREATE TABLE t AS SELECT -1 AS id")
    numbers.execute("SELECT pg_advisory_unlock(1)")
    assert "already exists" in error_of(process)
    assert (tables_of(other), ids(other)) == (["t"], [-1])


def test_losing_the_target_is_an_error(towline, numbers, other):
    process = start_stalled(towline, numbers, other, "create")
    other.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = %s AND application_name = 'towline'",
        [other.name],
    )
    numbers.execute("SELECT pg_advisory_unlock(1)")
    assert "terminating connection" in error_of(process)
    assert tables_of(other) == []


@pytest.mark.parametrize("large", [False, True], ids=["delete", "truncate"])
def test_replace_keeps_what_belongs_to_the_table(towline, postgres, role, large):
    postgres.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY, pad text); INSERT INTO t VALUES (0); {LARGE * large};
            CREATE VIEW v AS SELECT id FROM t; GRANT SELECT ON t TO {role}"""
    )
    old = ids(postgres)
    for bad, expected in (([1, None], 'column "id"'), ([1, 1], "t_pkey")):
        assert expected in towline.refuse(write(towline, id=bad), postgres.url, "--mode", "replace")
        assert ids(postgres) == old

    with postgres.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        report = towline.copy(write(towline, id=[1, 2]), postgres.url, "--mode", "replace")
        assert reader.execute("SELECT count(*) FROM t").fetchone()[0] in (len(old), 2)
    assert ("readers" in notes_of(report)) == large
    assert ids(postgres, "v") == [1, 2]
    assert postgres.value("SELECT has_table_privilege(%s, 't', 'SELECT')", [role])
    assert postgres.rows("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == [("t_pkey",)]
    assert postgres.value("SELECT pg_relation_size('t')") == 8192


def test_a_table_can_be_its_own_source(towline, numbers):
    numbers.execute(LARGE)
    options = ["--table", "t", "--splits", 4, "--parallel", 2]
    towline.copy(numbers.url, numbers.url, *options, "--mode", "replace", "--where", "id BETWEEN 1 AND 20000")
    towline.copy(numbers.url, numbers.url, *options, "--mode", "append")
    assert ids(numbers) == sorted([*range(1, 20001)] * 2)


def test_a_partitioned_table_is_replaced(towline, postgres):
    postgres.execute(
        """CREATE TABLE t (id int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5);
           CREATE TABLE high PARTITION OF t FOR VALUES FROM (5) TO (10); INSERT INTO t VALUES (0), (9)"""
    )
    assert "no partition" in towline.refuse(write(towline, id=[1, 10]), postgres.url, "--mode", "replace")
    with postgres.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        towline.copy(write(towline, id=[1, 6]), postgres.url, "--mode", "replace")
        assert reader.execute("TABLE t").fetchall() == [(0,), (9,)]
    assert (ids(postgres, "low"), ids(postgres, "high")) == ([1], [6])


@pytest.mark.parametrize(
    "action", ["NO ACTION", "NO ACTION DEFERRABLE INITIALLY DEFERRED", "CASCADE", "SET NULL", "RESTRICT"]
)
@pytest.mark.parametrize("partitioned", [False, True], ids=["plain", "partitioned"])
def test_replace_leaves_referring_rows_alone(towline, postgres, action, partitioned):
    partitions = "PARTITION BY LIST (id); CREATE TABLE t1 PARTITION OF t DEFAULT"
    postgres.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY) {partitions * partitioned};
            INSERT INTO t VALUES (1), (2); CREATE TABLE child (id int CONSTRAINT link REFERENCES t ON DELETE {action});
            INSERT INTO child VALUES (1); COMMENT ON CONSTRAINT link ON child IS 'it''s kept'"""
    )
    keys = "SELECT pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint WHERE conname = 'link'"
    before = postgres.rows(keys)
    assert "foreign key" in towline.refuse(write(towline, id=[2, 3]), postgres.url, "--mode", "replace")
    assert (ids(postgres), ids(postgres, "child")) == ([1, 2], [1])
    towline.copy(write(towline, id=[3, 1]), postgres.url, "--mode", "replace")
    assert (ids(postgres), ids(postgres, "child"), postgres.rows(keys)) == ([1, 3], [1], before)


def test_identities_are_kept_and_generated_columns_computed(towline, postgres, other):
    for database in (postgres, other):
        database.execute(
            """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, a serial, b int GENERATED ALWAYS AS (a + 1) STORED,
                               down int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1), ahead bigserial)"""
        )
    postgres.execute("INSERT INTO t (id, a, down) OVERRIDING SYSTEM VALUE VALUES (5, 1, -7), (90, 0, -2)")
    other.execute("SELECT setval('t_ahead_seq', 100)")
    towline.copy(postgres.url, "t.parquet", "--table", "t")
    assert pq.read_table(towline.folder / "t.parquet")["b"].to_pylist() == [2, 1]
    assert "computes it" in notes_of(towline.copy(postgres.url, other.url, "--table", "t"))
    assert other.rows("TABLE t") == postgres.rows("TABLE t")
    assert other.rows("INSERT INTO t DEFAULT VALUES RETURNING *") == [(91, 2, 3, -8, 101)]


def test_long_names_are_refused_not_cut(towline, postgres):
    source = write(towline, **{"n" * 63 + "a": [1], "n" * 63 + "b": [2]})
    assert "--map" in towline.refuse(source, postgres.url)
    source = write(towline, id=[1])
    assert "63 bytes" in towline.refuse(source, postgres.url, "--to-table", "é" * 32)
    towline.copy(source, postgres.url, "--to-table", "n" * 63)
    assert tables_of(postgres) == ["n" * 63]


def test_target_names_follow_sql(towline, postgres):
    postgres.execute("CREATE SCHEMA s; CREATE VIEW v AS SELECT 1 id")
    source = write(towline, id=[1])
    for typed, table in (
        ("S.Orders", "s.orders"),
        ('s."Lines"', 's."Lines"'),
        ("x); DROP VIEW v", '"x); DROP VIEW v"'),
    ):
        towline.copy(source, postgres.url, "--to-table", typed)
        assert ids(postgres, table) == [1]
    assert 'schema "nope"' in towline.refuse(source, postgres.url, "--to-table", "nope.t")
    assert "not a table" in towline.refuse(source, postgres.url, "--to-table", "v", "--mode", "append")


def test_rows_that_a_trigger_drops_fail_the_run(towline, postgres):
    postgres.execute(
        """CREATE TABLE t (id int);
           CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS
           $$BEGIN RAISE INFO '%', repeat('x', 9000); RETURN CASE WHEN NEW.id % 2 = 1 THEN NEW END; END$$;
           CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()"""
    )
    assert "2000 rows were sent but the server stored 1000" in towline.refuse(
        write(towline, id=range(2000)), postgres.url
    )
    assert ids(postgres) == []


def test_append_needs_only_insert_and_obeys_policies(towline, postgres, role):
    postgres.execute(f"CREATE TABLE t (id serial); GRANT INSERT ON t TO {role}")
    url = postgres.url_for(role)
    assert "may not move sequence" in notes_of(towline.copy(write(towline, id=[1]), url, "--mode", "append"))
    postgres.execute(
        f"ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON t USING (id > 1); GRANT ALL ON t TO {role}"
    )
    assert "row-level security" in towline.refuse("t.parquet", url, "--mode", "append")
    towline.copy(write(towline, id=[2]), url, "--mode", "append")
    for mode in ("create", "replace"):
        assert "row-level security" in towline.refuse("t.parquet", url, "--mode", mode)
    assert ids(postgres) == [1, 2]


def test_csv_is_parsed_to_the_tables_types(towline, postgres):
    postgres.execute("CREATE TABLE t (code text, amount numeric, day date, tags int[])")
    text = b'code,amount,day,tags\n7,1.50,2024-01-31,"{1,2}"\n'
    towline.copy("-", postgres.url, "--from-format", "csv", "--to-table", "t", stdin=text)
    assert postgres.value("SELECT t::text FROM t") == '(7,1.50,2024-01-31,"{1,2}")'


def test_a_pipe_between_two_runs(towline, numbers, other):
    reader = towline.start("copy", numbers.url, "-", "--table", "t", "--format", "arrow")
    options = ["--from-format", "arrow", "--to-table", "t", "--json"]
    writer = towline.start("copy", "-", other.url, *options, stdin=reader.stdout)
    assert report_of(writer)["rows_written"] == 40000
    error_of(reader, 0)
    assert ids(other) == ids(numbers)


@pytest.mark.parametrize(
    "keeper",
    [
        "CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING",
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
        "CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION keep()",
    ],
)
def test_old_rows_that_cannot_be_deleted_fail_a_replace(towline, postgres, keeper):
    postgres.execute(f"CREATE TABLE t AS SELECT 1 id; {keeper}")
    options = ["--query", "SELECT 2 id", "--to-table", "t", "--mode", "replace"]
    assert "keeps old rows" in towline.refuse(postgres.url, postgres.url, *options)
    assert postgres.rows("TABLE t") == [(1,)]

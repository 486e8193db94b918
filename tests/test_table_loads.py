"""Upserts, bad rows, scripts and split placeholders, in PostgreSQL and SQLite alike."""

import csv
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import adf


class Sqlite:
    def __init__(self, path):
        self.url = f"sqlite:{path}"
        self.connection = sqlite3.connect(path, isolation_level=None)

    def execute(self, sql):
        self.connection.executescript(sql)

    def rows(self, sql):
        return self.connection.execute(sql).fetchall()


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, towline):
    return request.getfixturevalue("postgres") if request.param == "postgres" else Sqlite(towline.folder / "t.db")


def write(towline, text, name="t.csv"):
    (towline.folder / name).write_bytes(text.encode())
    return name


def bad_rows(towline):
    with open(towline.folder / "bad.csv", newline="") as log:
        return list(csv.DictReader(log))


def test_upsert_updates_and_inserts_by_the_primary_key(towline, database):
    database.execute("create table t (id int primary key, v text, kept text default 'new')")
    database.execute("insert into t values (1, 'a', 'x'), (2, 'b', 'y')")
    source = write(towline, "id,v\n2,B\n3,C\n")
    for _ in range(2):
        assert towline.copy(source, database.url, "--mode", "upsert")["rows_written"] == 2
        assert database.rows("select * from t order by id") == [(1, "a", "x"), (2, "B", "y"), (3, "C", "new")]


def test_upsert_keys_need_no_index(towline, database):
    database.execute("""create table t (a int, "b ""c" text, v int); insert into t values (1, 'x', 0), (1, 'y', 0)""")
    source = write(towline, 'a,"b ""c",v\n1,y,5\n2,y,6\n')
    towline.copy(source, database.url, "--mode", "upsert", "--key", 'A,"b ""c"')
    assert database.rows("select * from t order by 1, 2") == [(1, "x", 0), (1, "y", 5), (2, "y", 6)]


def test_upsert_creates_a_missing_table_with_its_key(towline, database):
    assert "--key" in towline.refuse(write(towline, "id,v\n1,a\n"), database.url, "--mode", "upsert")
    towline.copy("t.csv", database.url, "--mode", "upsert", "--key", "id")
    towline.copy(write(towline, "id,v\n1,b\n"), database.url, "--mode", "upsert")
    assert database.rows("select * from t") == [(1, "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,v\n1,a\n1,b\n", "2 rows of the source have the key (id)"),
        ("id,v\n1,a\n,b\n", "key column id is NULL"),
        ("id,v\n1,a\n2,\n", "null"),
        ("v\na\n", "id"),
    ],
)
def test_a_refused_upsert_changes_nothing(towline, database, text, message):
    database.execute("create table t (id int primary key, v text not null); insert into t values (1, 'old')")
    assert message.lower() in towline.refuse(write(towline, text), database.url, "--mode", "upsert").lower()
    assert database.rows("select * from t") == [(1, "old")]


def test_upsert_of_many_rows_within_one_database(towline, database):
    numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)"
    database.execute(f"create table s as {numbers} select i as id, i * 2 as v from n")
    database.execute("create table t as select id, 0 as v from s where id % 2 = 0")
    towline.copy(database.url, database.url, "--table", "s", "--to-table", "t", "--mode", "upsert", "--key", "id")
    assert database.rows("select count(*), count(distinct id), sum(v - id * 2) from t") == [(100000, 100000, 0)]


def test_keys_that_sqlite_holds_equal_repeat(towline):
    database = Sqlite(towline.folder / "t.db")
    database.execute("create table t (k text collate nocase primary key, v int); insert into t values ('a', 0)")
    assert "2 rows" in towline.refuse(write(towline, "k,v\na,1\nA,2\n"), database.url, "--mode", "upsert")


def test_upsert_options_are_for_databases(towline):
    source = write(towline, "id\n1\n")
    assert "database" in towline.refuse(source, "out.parquet", "--mode", "upsert", status=2)
    assert "--mode upsert" in towline.refuse(source, "sqlite:t.db", "--key", "id", status=2)


def test_bad_rows_of_every_kind_are_set_aside_with_reasons(towline, database):
    database.execute("create table t (id int primary key, v text not null, n int check (n > 0))")
    source = write(towline, 'id,v,n\r\n1,a,1\r\n2,b\r\nx,"q""r",3\r\n1,again,4\r\n5,,5\r\n6,f,-6\r\n7,g,7\r\n8,h,8,8')
    report = towline.copy(source, database.url, "--bad-rows", "bad.csv")
    assert (report["rows_read"], report["rows_written"], report["rows_skipped"]) == (8, 2, 6)
    assert database.rows("select * from t order by id") == [(1, "a", 1), (7, "g", 7)]
    logged = {entry["row"]: entry for entry in bad_rows(towline)}
    assert set(logged) == {"2,b", 'x,"q""r",3', "1,again,4", "5,,5", "6,f,-6", "8,h,8,8"}
    assert logged["2,b"]["place"] == "t.csv, line 3"
    assert "2 fields" in logged["2,b"]["reason"]
    assert "column id" in logged['x,"q""r",3']["reason"]
    assert "unique" in logged["1,again,4"]["reason"].lower()


def test_one_bad_row_too_many_fails_and_is_logged(towline, database):
    database.execute("create table t (id int); insert into t values (0)")
    arguments = [write(towline, "id\n1\nx\ny\n"), database.url, "--mode", "replace", "--bad-rows", "bad.csv"]
    assert "--max-bad-rows" in towline.refuse(*arguments, "--max-bad-rows", 1)
    assert database.rows("select * from t") == [(0,)]
    assert [entry["row"] for entry in bad_rows(towline)] == ["x", "y"]
    assert towline.copy(*arguments, "--max-bad-rows", 2)["rows_skipped"] == 2
    assert database.rows("select * from t") == [(1,)]


def test_bad_rows_with_an_upsert_or_a_new_table(towline, database):
    source = write(towline, "id,n\n1,1\n2\n3,3\n")
    assert towline.copy(source, database.url, "--max-bad-rows", 1)["rows_written"] == 2
    write(towline, "id,n\n1,x\n3,4\n")
    assert (
        towline.copy(source, database.url, "--mode", "upsert", "--key", "id", "--max-bad-rows", 1)["rows_written"] == 1
    )
    assert database.rows("select * from t order by id") == [(1, 1), (3, 4)]


@pytest.mark.parametrize("workers", [1, 4])
def test_bad_rows_of_a_large_file_are_found_once_even_after_a_restart(towline, workers):
    lines = [f"{i},{i},{i}" for i in range(400_000)]
    ragged, misfits = range(7, 400_000, 9973), range(11, 400_000, 7919)
    for i in ragged:
        lines[i] = f"{i}"
    for i in misfits:
        lines[i] = f"{i},no,{i}"
    lines[-1] = "399999,1,word"
    source = write(towline, "id,n,guessed\n" + "\n".join(lines))
    options = ["--type", "n=int32", "--bad-rows", "bad.csv", "--parallel", workers, "--splits", 8]
    report = towline.copy(source, "t.parquet", *options)
    bad = {*ragged, *misfits}
    assert report["rows_skipped"] == len(bad)
    assert pq.read_table(towline.folder / "t.parquet")["id"].to_pylist() == sorted(set(range(400_000)) - bad)
    logged = sorted((entry["place"], entry["row"]) for entry in bad_rows(towline))
    assert logged == sorted((f"t.csv, line {i + 2}", lines[i]) for i in bad)


def test_rows_that_do_not_cast_are_set_aside(towline):
    pq.write_table(pa.table({"n": [1, 300, 3], "v": ["a", "b,c", None]}), towline.folder / "in.parquet")
    report = towline.copy("in.parquet", "out.parquet", "--type", "n=uint8", "--bad-rows", "bad.csv")
    assert (report["rows_written"], report["rows_skipped"]) == (2, 1)
    assert pq.read_table(towline.folder / "out.parquet")["n"].to_pylist() == [1, 3]
    assert [entry["row"] for entry in bad_rows(towline)] == ['300,"b,c"']


def test_values_that_only_postgres_parses_are_set_aside(towline, postgres):
    postgres.execute("create table t (a inet, v varchar(2))")
    source = write(towline, "a,v\n127.0.0.1,ab\nnowhere,ab\n127.0.0.2,abc\n")
    assert towline.copy(source, postgres.url, "--max-bad-rows", 2)["rows_skipped"] == 2
    assert postgres.rows("select host(a), v from t") == [("127.0.0.1", "ab")]


def test_the_log_replaces_only_a_log(towline):
    source = write(towline, "a,b\n1,2\n")
    assert "not a log" in towline.refuse(source, "out.parquet", "--bad-rows", source, status=2)
    write(towline, "place,reason,row\nold,old,old\n", "bad.csv")
    towline.copy(source, "out.parquet", "--bad-rows", "bad.csv")
    assert bad_rows(towline) == []


def copy_query(factory, database, query, source=None, status=0, **sink):
    """Into table t of the same database, by a Copy activity, since only that has scripts and placeholders."""
    factory.service("Db", "AzureSqlDatabase", bind=database.url)
    table = factory.dataset("T", "AzureSqlTable", "Db", table="t")
    source = {"type": "AzureSqlSource", "sqlReaderQuery": query} | (source or {})
    step = adf.copy("C", table, table, source=source, sink={"type": "AzureSqlSink"} | sink, parallelCopies=4)
    return factory.run(step, status=status)


def test_a_failed_copy_undoes_its_script(factory, database):
    database.execute("create table t (id int not null); insert into t values (1)")
    copy_query(factory, database, "select cast(null as int) as id", preCopyScript="delete from t;", status=1)
    assert database.rows("select * from t") == [(1,)]
    copy_query(factory, database, "select 2 as id", preCopyScript="delete from t; insert into t values (0)")
    assert database.rows("select * from t order by 1") == [(0,), (2,)]


@pytest.mark.parametrize(
    "script", ["drop table t", "drop table t; create table t (v text)", "alter table t add v text"]
)
def test_a_script_may_change_the_table(factory, database, script):
    database.execute("create table t (id int)")
    copy_query(factory, database, "select 'a' as v", preCopyScript=script, tableOption="autoCreate")
    assert database.rows("select v from t") == [("a",)]


@pytest.mark.parametrize("bounds", [{}, {"partitionLowerBound": "20", "partitionUpperBound": "80"}])
@pytest.mark.parametrize("key", ["id", "s.k"])
def test_a_placeholder_gives_each_row_once(factory, database, key, bounds):
    numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000)"
    database.execute(f"create table s as {numbers} select i as id, nullif(i % 100, 5) as k from n")
    database.execute("create table t (id int)")
    source = {"partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": key} | bounds}
    copy_query(
        factory, database, "select id from (select id from s where ?AdfDynamicRangePartitionCondition) q", source
    )
    assert database.rows("select id from t order by 1") == [(i,) for i in range(1, 1001)]

"""All readers see one moment, whatever other sessions do."""

import threading

import pyarrow.parquet as pq
import pytest
from support.postgres import wait_until
from support.postgres_checks import (
    ALL_IDS,
    error_of,
    ids_in,
    notes_of,
    report_of,
    towline_sessions,
    wait_for_session,
)

# A filter that stops at id 1 for as long as the test holds advisory lock 1.
GATE = """CREATE FUNCTION gate(id int) RETURNS bool LANGUAGE sql
          AS 'SELECT id <> 1 OR pg_advisory_xact_lock_shared(1) IS NOT NULL' """


def start_at_gate(towline, database, *options):
    database.execute(f"{GATE}; SELECT pg_advisory_lock(1)")
    process = towline.start("copy", database.url, "out/", "--where", "gate(id)", "--json", *options)
    wait_for_session(database, "wait_event = 'advisory'")
    return process


def open_gate(database):
    database.execute("SELECT pg_advisory_unlock(1)")


def test_transfers_during_the_copy_keep_the_total(towline, numbers):
    numbers.execute("ALTER TABLE t ADD balance int DEFAULT 10; CREATE INDEX ON t (id)")
    done = threading.Event()

    def transfer():
        with numbers.connect() as connection:
            while not done.is_set():
                connection.execute(
                    "UPDATE t SET balance = balance + CASE id WHEN 1 THEN -1 ELSE 1 END WHERE id IN (1, 39999)"
                )

    thread = threading.Thread(target=transfer)
    thread.start()
    try:
        for split in ([], ["--split-by", "id"]):
            options = ["--table", "t", "--mode", "replace", "--splits", 64, "--parallel", 4, *split]
            towline.copy(numbers.url, "t.parquet", *options)
            table = pq.read_table(towline.folder / "t.parquet")
            assert sorted(table["id"].to_pylist()) == ALL_IDS
            assert sum(table["balance"].to_pylist()) == 400000
    finally:
        done.set()
        thread.join()


CHANGES = {
    "truncate": "TRUNCATE t; INSERT INTO t SELECT generate_series(1, 40000)",
    "rewrite": "ALTER TABLE t ALTER id TYPE bigint",
    "swap": "ALTER TABLE t RENAME TO old; ALTER TABLE new RENAME TO t; INSERT INTO t SELECT id FROM old",
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("source", [["--table", "t"], ["--query", "SELECT * FROM t"]], ids=["table", "query"])
def test_a_change_that_commits_while_we_wait_is_seen_whole(towline, numbers, source, change):
    numbers.execute("CREATE TABLE new (id int)")
    with numbers.connect() as changer, changer.transaction():
        changer.execute(CHANGES[change])
        process = towline.start("copy", numbers.url, "t.parquet", *source, "--json")
        wait_for_session(numbers, "wait_event_type = 'Lock'")
    report_of(process)
    assert ids_in(towline.folder / "t.parquet") == ALL_IDS


def test_a_materialized_view_refreshed_while_we_wait_is_seen_whole(towline, numbers):
    numbers.execute("CREATE MATERIALIZED VIEW m AS SELECT id FROM t WITH NO DATA")
    with numbers.connect() as changer, changer.transaction():
        changer.execute("REFRESH MATERIALIZED VIEW m")
        process = towline.start("copy", numbers.url, "m.parquet", "--table", "m", "--json")
        wait_for_session(numbers, "wait_event_type = 'Lock'")
    report_of(process)
    assert ids_in(towline.folder / "m.parquet") == ALL_IDS


def test_a_lock_that_is_never_released_is_an_error(towline, numbers):
    numbers.execute(f"ALTER DATABASE {numbers.name} SET lock_timeout = 100")
    with numbers.connect() as holder, holder.transaction():
        holder.execute("LOCK t")
        assert "another session holds a lock" in towline.refuse(numbers.url, "t.parquet", "--table", "t")


def test_workers_do_not_queue_behind_an_alter(towline, numbers):
    # Planning evaluates the key, so the run stops at the gate when it is pinned and has no workers yet.
    numbers.execute(f"{GATE}; SELECT pg_advisory_lock(1)")
    options = ["--table", "t", "--split-by", "id + gate(id)::int", "--splits", 16, "--parallel", 3, "--json"]
    process = towline.start("copy", numbers.url, "t.parquet", *options)
    wait_for_session(numbers, "wait_event = 'advisory'")
    with numbers.connect() as changer:
        alter = threading.Thread(target=changer.execute, args=["ALTER TABLE t ADD extra int"])
        alter.start()
        wait_until(lambda: numbers.rows("SELECT FROM pg_locks WHERE locktype = 'relation' AND NOT granted"), "ALTER")
        open_gate(numbers)
        report = report_of(process)
        alter.join()
    assert sorted(ids_in(towline.folder / "t.parquet")) == ALL_IDS
    assert "fewer connections" in notes_of(report)


@pytest.mark.parametrize("split", [[], ["--split", "stride", "--split-by", "id", "--lower", 10, "--upper", 30000]])
def test_a_partition_attached_meanwhile_is_left_out(towline, numbers, split):
    numbers.execute(
        """CREATE TABLE p (LIKE t) PARTITION BY RANGE (id);
           ALTER TABLE p ATTACH PARTITION t FOR VALUES FROM (1) TO (50000);
           CREATE TABLE late (LIKE t); INSERT INTO late VALUES (50000)"""
    )
    process = start_at_gate(towline, numbers, "--table", "p", "--splits", 4, "--parallel", 1, *split)
    numbers.execute("ALTER TABLE p ATTACH PARTITION late FOR VALUES FROM (50000) TO (60000)")
    open_gate(numbers)
    report_of(process)
    assert sorted(ids_in(towline.folder / "out")) == ALL_IDS


def test_losing_the_snapshot_never_mixes_moments(towline, numbers):
    process = start_at_gate(towline, numbers, "--table", "t", "--splits", 8, "--parallel", 1)
    numbers.execute("DELETE FROM t WHERE id > 30000")
    numbers.execute("SELECT pg_terminate_backend(%s)", towline_sessions(numbers)[0])
    assert "terminating connection" in error_of(process)
    assert not (towline.folder / "out").exists()


def test_without_an_exported_snapshot_one_query_is_used(towline, numbers, role):
    numbers.execute(f"GRANT SELECT ON t TO {role}; REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC")
    options = ["--table", "t", "--splits", 4, "--mode", "replace"]
    for extra, consistency in (([], "single-query"), (["--consistency", "none"], "none")):
        assert towline.copy(numbers.url_for(role), "t.parquet", *options, *extra)["consistency"] == consistency
        assert ids_in(towline.folder / "t.parquet") == ALL_IDS

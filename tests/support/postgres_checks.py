"""What the PostgreSQL tests look at."""

import json

import pyarrow.parquet as pq

from support.postgres import wait_until

ALL_IDS = list(range(1, 40001))


def ids_in(path):
    """In the file's order."""
    return pq.read_table(path, columns=["id"])["id"].to_pylist()


def report_of(process):
    """Waits for a copy that was started with --json, and that succeeds."""
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors.decode()
    return json.loads(output)


def error_of(process, status=1):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == status, errors.decode()
    return errors.decode()


def notes_of(report):
    return " ".join(report["notes"])


def columns_of(database, table):
    return database.rows(
        "SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute "
        "WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
        [table],
    )


def tables_of(database):
    return [name for (name,) in database.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")]


def towline_sessions(database, condition="true"):
    return database.rows(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'towline' "
        f"AND {condition} ORDER BY backend_start"
    )


def wait_for_session(database, condition):
    return wait_until(lambda: towline_sessions(database, condition), f"a session with {condition}")


def wait_for_no_sessions(database):
    wait_until(lambda: not towline_sessions(database), "the sessions to end")

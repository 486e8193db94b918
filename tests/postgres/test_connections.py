"""Passwords, TLS, poolers, standbys, limits, and servers that go away."""

import signal
import socket

import psycopg
import pytest
from support.pgbouncer import pooled
from support.postgres import PostgresServer, free_port, wait_until
from support.postgres_checks import (
    ALL_IDS,
    error_of,
    ids_in,
    notes_of,
    tables_of,
    wait_for_no_sessions,
    wait_for_session,
)
from support.relay import Relay

MANY = ["--table", "t", "--splits", 32]


@pytest.fixture(scope="module")
def secure_server():
    with PostgresServer(tls=True) as server:
        server.admin.execute("CREATE ROLE app LOGIN SUPERUSER PASSWORD 's3cr@t/x'")
        server.set_access_rules("hostssl all app 127.0.0.1/32 scram-sha-256")
        yield server


def round_trip(towline, database, url, *options):
    towline.copy(url, "t.parquet", *MANY, *options)
    assert ids_in(towline.folder / "t.parquet") == ALL_IDS
    towline.copy("t.parquet", url, "--to-table", "back", *options)
    report = towline.copy(url, url, *MANY, "--to-table", "direct", *options)
    for table in ("back", "direct"):
        assert database.rows(f"SELECT id, pad FROM {table} ORDER BY id") == database.rows("TABLE t")
    return report


def fill(database):
    database.execute("CREATE TABLE t AS SELECT id, repeat('x', 90) AS pad FROM generate_series(1, 40000) id")


def test_tls_with_a_password_from_each_place(towline, secure_server):
    with secure_server.new_database() as database:
        fill(database)
        verified = f"?sslmode=verify-full&sslrootcert={secure_server.certificate}"
        round_trip(towline, database, database.url_for("app:s3cr%40t%2Fx") + verified, "--parallel", 3)

        message = towline.refuse(database.url_for("app:hunter2"), "x.csv", "--table", "t")
        assert "authentication failed" in message and "hunter2" not in message
        passwords = towline.folder / "pgpass"
        passwords.write_text("*:*:*:app:s3cr@t/x\n")
        passwords.chmod(0o600)
        address = {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(secure_server.port),
            "PGUSER": "app",
            "PGDATABASE": database.name,
        }
        plain = towline.env
        for secret in ({"PGPASSWORD": "s3cr@t/x"}, {"PGPASSFILE": str(passwords)}):
            towline.env = plain | address | secret
            assert (
                towline.run("copy", "postgres://", "-", "--query", "TABLE t", "--format", "csv").stdout.count(b"\n")
                == 40001
            )
        assert "by zero" in towline.refuse("postgres://", "x.csv", "--query", "SELECT 1 / (39000 - id) FROM t")


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me:a@hunter2@127.0.0.1:{port}/db",
        "postgres://127.0.0.1:{port}/hunter2@127.0.0.1:{port}/db",
        "postgres://me:hunter2%zz@127.0.0.1:{port}/db",
        "postgres://me:hunter2@[::1/db",
        "postgres://127.0.0.1:{port}/db?password=hunter2&nonsense=1",
        "postgres://127.0.0.1:{port}?password=hunter2@127.0.0.1",
        "postgres:host=127.0.0.1 port={port} password=hunter2",
    ],
)
def test_no_message_holds_a_password(towline, url):
    process = towline.start("copy", url.format(port=free_port()), "t.csv", "--table", "t", "--json")
    output = b"".join(process.communicate()).decode()
    assert process.returncode in (1, 2) and "hunter2" not in output
    assert "cannot connect" in output or "URL is not valid" in output


def test_a_server_that_never_answers_times_out(towline):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgres://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1"
        assert "no answer in 1 s" in towline.refuse(url, "t.csv", "--table", "t")


def test_a_server_that_stops_answering_times_out(towline, numbers):
    with Relay(numbers.server.port, budget=1_000_000) as relay:
        url = numbers.url_for("postgres", relay.port) + "?connect_timeout=1"
        assert "timed out waiting for rows" in towline.refuse(url, "t.csv", "--table", "t")


def test_a_connection_cut_mid_result_is_an_error(towline, numbers):
    with Relay(numbers.server.port, budget=1_000_000) as relay:
        process = towline.start("copy", numbers.url_for("postgres", relay.port), "t.parquet", "--table", "t")
        relay.wait_until_holding()
    assert "lost the connection" in error_of(process)
    assert not (towline.folder / "t.parquet").exists()


def test_an_interrupt_cancels_the_servers_query(towline, postgres):
    process = towline.start("copy", postgres.url, "t.csv", "--query", "SELECT 1 FROM pg_sleep(600)")
    wait_for_session(postgres, "wait_event = 'PgSleep'")
    process.send_signal(signal.SIGINT)
    error_of(process, 130)
    wait_for_no_sessions(postgres)


def test_a_connection_limit_means_fewer_workers(towline, numbers, role):
    numbers.execute(
        f"ALTER ROLE {role} CONNECTION LIMIT 3; GRANT ALL ON t TO {role}; GRANT ALL ON SCHEMA public TO {role}"
    )
    url = numbers.url_for(role)
    options = [*MANY, "--parallel", 16, "--where", "id % 4000 <> 0 OR pg_sleep(0.05) IS NOT NULL"]
    for target in (["t.parquet"], [url, "--to-table", "copied"]):
        assert "too many connections" in notes_of(towline.copy(url, *target, *options))
        wait_for_no_sessions(numbers)
    assert ids_in(towline.folder / "t.parquet") == ALL_IDS
    assert numbers.value("SELECT count(DISTINCT id) FROM copied") == 40000


def test_eight_workers_through_a_pool_of_two(towline, numbers):
    with pooled(numbers, pool_size=2) as url:
        assert round_trip(towline, numbers, url, "--parallel", 8)["consistency"] == "snapshot"
        towline.copy(url, url, *MANY, "--to-table", "back", "--mode", "replace", "--parallel", 8)
        with psycopg.connect(url) as connection:
            left = connection.execute("SELECT name FROM pg_settings WHERE source = 'session'").fetchall()
        assert set(left) <= {("application_name",), ("client_encoding",)}
        assert numbers.rows("SELECT FROM pg_locks WHERE locktype = 'advisory'") == []
    assert tables_of(numbers) == ["back", "direct", "t"]


def test_a_hot_standby(towline, secure_server):
    with secure_server.new_database() as primary:
        fill(primary)
        with PostgresServer({"max_standby_streaming_delay": 0}, standby_of=secure_server) as server:
            url = primary.url_for("postgres", server.port)
            slowly = ["--where", "id % 4000 <> 0 OR pg_sleep(0.05) IS NOT NULL"]
            report = towline.copy(url, "t.parquet", *MANY, "--parallel", 3, *slowly)
            assert ids_in(towline.folder / "t.parquet") == ALL_IDS
            assert report["consistency"] == "snapshot" and report["workers"] > 1
            assert "read-only" in towline.refuse("t.parquet", url, "--to-table", "back")

            process = towline.start("copy", url, "x.csv", "--table", "t", "--where", "pg_sleep(600) IS NULL")
            wait_until(
                lambda: server.admin.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), "the read"
            )
            primary.execute("TRUNCATE t")
            assert "conflict with recovery" in error_of(process)

"""A throwaway PostgreSQL server on a free loopback port. It works as root too."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = Path(os.environ.get("TOWLINE_DEV_DIR", ROOT / ".dev")).resolve()
# The variable runs the tests against another version of the server.
PROGRAMS = Path(os.environ.get("TOWLINE_POSTGRES_BIN", ENVIRONMENTS / "env" / "bin"))
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "timezone": "UTC",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def cpu_seconds_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


class Workspace:
    """A temporary folder, and a way to run in it a server that refuses to be root."""

    def __init__(self, program, parent=None):
        self.path = Path(tempfile.mkdtemp(prefix="towline-", dir=parent))
        self._prefix, self._identity = [], {}
        if os.geteuid() != 0:
            return
        nobody = pwd.getpwnam("nobody")
        identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        reachable = ["test", "-x", program, "-a", "-x", self.path.parent]
        if subprocess.run(reachable, **identity).returncode == 0:
            self._identity = identity
            self._hand_over(self.path)
        else:
            # The server sees a plain user, while the files still see their owner.
            self._prefix = ["unshare", "--user", f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"]

    def write(self, name, text):
        """A file that only the server can read."""
        path = self.path / name
        path.write_text(text)
        path.chmod(0o600)
        self._hand_over(path)
        return path

    def start(self, command, **environment):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        with open(self.path / "log", "ab") as log:
            return subprocess.Popen(
                [*self._prefix, *map(str, command)],
                cwd=self.path,
                env=inherited | {"LC_ALL": "C"} | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._identity,
            )

    def run(self, command):
        if self.start(command).wait() != 0:
            raise RuntimeError(f"{command[0]} failed: {self.log()}")

    def log(self):
        return (self.path / "log").read_text(errors="replace")

    def remove(self):
        shutil.rmtree(self.path, ignore_errors=True)

    def _hand_over(self, path):
        if self._identity:
            os.chown(path, self._identity["user"], self._identity["group"])


class Database:
    """As a context manager, it drops the database at the end."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.url = self.url_for("postgres")
        self._connection = None

    def url_for(self, user, port=None):
        return f"postgres://{user}@127.0.0.1:{port or self.server.port}/{self.name}"

    def connect(self):
        """A connection of its own, in autocommit mode."""
        return psycopg.connect(self.url, autocommit=True, client_encoding="UTF8", prepare_threshold=None)

    def execute(self, sql, parameters=None):
        if self._connection is None or self._connection.closed:
            self._connection = self.connect()
        return self._connection.execute(sql, parameters)

    def rows(self, sql, parameters=None):
        return self.execute(sql, parameters).fetchall()

    def value(self, sql, parameters=None):
        [(value,)] = self.rows(sql, parameters)
        return value

    def close(self):
        if self._connection is not None:
            self._connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self.server.admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")


class PostgresServer:
    """A context manager. `settings` are as in postgresql.conf, and the data goes in a new folder under `parent`."""

    def __init__(self, settings=None, *, tls=False, standby_of=None, parent=None):
        self.settings = SETTINGS | (settings or {})
        self._tls, self._primary, self._parent = tls, standby_of, parent
        self._numbers = itertools.count(1)

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            self.workspace = Workspace(PROGRAMS / "postgres", self._parent)
            cleanup.callback(self.workspace.remove)
            self._make_data_folder()
            if self._tls:
                self._make_certificate()
            self.port = free_port()
            self.admin = Database(self, "postgres")
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        with self._cleanup:
            self.stop()

    def new_database(self, options=""):
        """`options` are those of CREATE DATABASE."""
        name = f"db{next(self._numbers)}"
        self.admin.execute(f"CREATE DATABASE {name} {options}")
        return Database(self, name)

    def set_access_rules(self, rules):
        """Lines of pg_hba.conf, for roles other than postgres."""
        trusted = "host all,replication postgres 127.0.0.1/32 trust"
        self.workspace.write("data/pg_hba.conf", f"{trusted}\n{rules}\n")
        self.stop()
        self.start()

    def start(self):
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        self.process = self.workspace.start([PROGRAMS / "postgres", "-D", "data", "-p", self.port, *options])
        try:
            wait_until(self._answers, "PostgreSQL to start")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Stops without a checkpoint, as a crash would."""
        self.admin.close()
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL stopped: {self.workspace.log()}")
        with contextlib.suppress(psycopg.OperationalError):
            return self.admin.value("SELECT true")
        return False

    def _make_data_folder(self):
        if self._primary:
            command = ["pg_basebackup", "-d", self._primary.admin.url, "--write-recovery-conf", "--checkpoint=fast"]
        else:
            command = ["initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        self.workspace.run([PROGRAMS / command[0], *command[1:], "--no-sync", "-D", "data"])

    def _make_certificate(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=127.0.0.1"
        self.workspace.run([PROGRAMS / "openssl", *request.split(), "-keyout", "key.pem", "-out", "certificate.pem"])
        self.certificate = self.workspace.path / "certificate.pem"
        self.settings |= {"ssl": "on", "ssl_cert_file": self.certificate, "ssl_key_file": "../key.pem"}

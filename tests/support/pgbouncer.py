"""PgBouncer in transaction mode before one database. `./dev test` unpacks it."""

import contextlib
import os
import shutil
import socket

import pytest

from support.postgres import ENVIRONMENTS, Workspace, free_port, wait_until

UNPACKED = ENVIRONMENTS / "pgbouncer" / "usr"


@contextlib.contextmanager
def pooled(database, pool_size):
    """Gives the database's URL through the pooler."""
    program = shutil.which("pgbouncer", path=f"{UNPACKED / 'sbin'}:{os.environ['PATH']}")
    if program is None:
        pytest.skip("PgBouncer is not installed; ./dev test fetches it on Debian and Ubuntu")
    port = free_port()
    workspace = Workspace(program)
    workspace.write("users", '"postgres" ""\n')
    settings = workspace.write(
        "pgbouncer.ini",
        f"""[databases]
{database.name} = host=127.0.0.1 port={database.server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
query_wait_timeout = 30
default_pool_size = {pool_size}
""",
    )
    process = workspace.start([program, settings], LD_LIBRARY_PATH=":".join(map(str, UNPACKED.glob("lib/*-linux-*"))))

    def listens():
        assert process.poll() is None, workspace.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, "PgBouncer to start")
        yield database.url_for("postgres", port)
    finally:
        process.kill()
        process.wait()
        workspace.remove()

import pytest
from support.program import Program


@pytest.fixture
def towline(tmp_path):
    """The built program, run in the test's own folder."""
    return Program(tmp_path)


@pytest.fixture(scope="session")
def postgres_server():
    from support.postgres import PostgresServer

    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database, with `url`, `execute(sql)` and `rows(sql)`."""
    with postgres_server.new_database() as database:
        yield database

import pytest


@pytest.fixture
def other(postgres_server):
    """A second empty database."""
    with postgres_server.new_database() as database:
        yield database


@pytest.fixture
def role(postgres):
    """The name of a role that may log in and nothing else."""
    name = f"plain_{postgres.name}"
    postgres.execute(f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture
def numbers(postgres):
    """The database, with ids 1 to 40,000 in a table `t` of about 5 MB that has no key and was never analysed."""
    postgres.execute(
        "CREATE TABLE t (id int, pad text) WITH (autovacuum_enabled = off);"
        "INSERT INTO t SELECT id, repeat('x', 90) FROM generate_series(1, 40000) id"
    )
    return postgres

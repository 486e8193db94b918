"""Readers that we did not write."""

import duckdb


def duck(sql):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        return connection.execute(sql).fetchall()

"""Readers that we did not write."""

import duckdb
import pyarrow.parquet as pq


def duck(sql):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        return connection.execute(sql).fetchall()


def converted(towline, source, *options):
    """The source as pyarrow sees it after a copy to converted.parquet."""
    towline.copy(source, "converted.parquet", "--mode", "replace", *options)
    return pq.read_table(towline.folder / "converted.parquet")

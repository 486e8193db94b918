"""examples/containers and examples/incremental, unedited."""

import datetime
import json
from pathlib import Path

import pyarrow.parquet as pq

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def example(factory, name, **services):
    factory.folder = EXAMPLES / name
    factory.bindings["linkedServices"] = json.loads((factory.folder / "bindings.json").read_text())["linkedServices"]
    factory.bindings["linkedServices"] |= services


def test_every_container_is_copied(factory, towline, web, azurite_server, local):
    account = azurite_server.client("second")
    files = {
        "tl-logs/app/a.log": b"a",
        "tl-logs/web/x/b.log": b"b",
        "tl-sales/2024/c.csv": b"c",
        "tl-sales/2025/d": b"",
    }
    others = {container.name for container in account.list_containers()}
    containers = {name: account.create_container(name) for name in ("tl-logs", "tl-sales")}
    try:
        for path, data in (files | {"tl-logs/loose": b"x", "tl-sales/loose": b"x"}).items():
            container, name = path.split("/", 1)
            containers[container].upload_blob(name, data)
        towline.env["AZURE_STORAGE_CONNECTION_STRING"] = azurite_server.connection_string("second")
        example(factory, "containers", Source="az://", Backup=str(local.path))
        factory.bindings["urls"]["https://source.example/"] = web.url
        listed = [{"name": "2024", "isDirectory": "true"}, {"name": "2025", "isDirectory": "true"}, {"name": "loose"}]
        web.answer = lambda request: {"paths": listed}
        report = factory.run_pipeline("CopyAccount", "-p", 'listedByWeb=["tl-sales"]')
    finally:
        for container in containers.values():
            container.delete_container()
    assert {name: local.read(name) for name in local.names() if name.split("/")[0] not in others} == files
    assert web.paths() == ["/tl-sales?resource=filesystem&recursive=false"]
    assert len(report.runs("Copy container")) == 2 + len(others)


def shop(factory, postgres):
    example(factory, "incremental")
    postgres.execute((factory.folder / "setup.sql").read_text())
    factory.towline.env["SHOP_URL"] = postgres.url
    return factory.towline.folder / "lake" / "raw"


def ids(path):
    return sorted(pq.read_table(path)["id"].to_pylist())


def test_a_control_table_drives_a_watermark_load(factory, postgres):
    lake = shop(factory, postgres)
    factory.run_pipeline("LoadChanges")
    postgres.execute("insert into orders values (361, now()), (362, now())")
    assert factory.run_pipeline("LoadChanges").output("Copy changes")["rowsCopied"] == 2
    assert factory.run_pipeline("LoadChanges").runs("Copy changes") == []
    assert (ids(lake / "orders"), ids(lake / "customers")) == (list(range(1, 363)), list(range(1, 21)))
    assert dict(postgres.rows("select table_name, loaded_up_to from watermarks")) == {"orders": 362, "customers": 20}


def test_an_hourly_backfill_takes_two_windows_at_a_time(factory, postgres):
    lake = shop(factory, postgres)
    runs = factory.run_trigger("Hourly", "--to", "2025-01-01T06:00")["runs"]
    for hour in range(6):
        assert ids(lake / "hourly" / f"2025-01-01-{hour:02}.parquet") == list(range(hour * 60 + 1, hour * 60 + 61))
    starts = [datetime.datetime.fromisoformat(run["trigger"]["startTime"]).timestamp() for run in runs]
    spans = [(start, start + run["seconds"]) for start, run in zip(starts, runs, strict=True)]
    assert max(sum(first <= start < last for first, last in spans) for start in starts) == 2
    assert factory.run_trigger("Hourly", "--to", "2025-01-01T06:00")["runs"] == []

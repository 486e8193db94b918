"""A ForEach of 1,000 small copies. With -s it prints how long the command took."""

import time

import pyarrow.parquet as pq
import pytest
from support.adf import activity, copy, expression, location, reference

COUNT = 1000


@pytest.mark.parametrize(("source", "sink"), [("Binary", "Binary"), ("DelimitedText", "Parquet")])
def test_a_thousand_small_copies(factory, local, source, sink):
    files = {f"{n}": b"file,row\n" + b"".join(b"%d,%d\n" % (n, row) for row in range(100)) for n in range(COUNT)}
    local.fill({f"in/{name}": data for name, data in files.items()})
    factory.service("Lake", "AzureBlobStorage", bind=local.path)
    for name, kind in (("in", source), ("out", sink)):
        options = {"firstRowAsHeader": True} if kind == "DelimitedText" else {}
        place = location(name, file=expression("@dataset().file"))
        factory.dataset(name, kind, "Lake", parameters={"file": ""}, location=place, **options)
    ends = [reference("Dataset", name, file="@string(item())") for name in ("in", "out")]
    one = copy("Copy", *ends, source={"type": f"{source}Source"}, sink={"type": f"{sink}Sink"})

    started = time.monotonic()
    factory.run(activity("Each", "ForEach", items=expression(f"@range(0, {COUNT})"), activities=[one]))
    print(f"\n{source} to {sink}: {time.monotonic() - started:.2f} s")

    if sink == "Binary":
        assert local.files("out/") == files
    else:
        for name in files:
            assert pq.ParquetFile(local.path / "out" / name).read()["file"].to_pylist() == [name] * 100

"""The formats' own test files, which are not part of this project. docs/architecture.md says where to get them."""

import json
import os
import subprocess
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

ROOT = os.environ.get("TOWLINE_PUBLIC_FILES")
pytestmark = pytest.mark.skipif(not ROOT, reason="TOWLINE_PUBLIC_FILES does not name a folder")

# Files that another reader takes and towline refuses, with a word of the reason that it gives.
REFUSED = {
    "datapage_v1-corrupt-checksum.parquet": "checksum",
    "rle-dict-uncompressed-corrupt-checksum.parquet": "checksum",
    "TestOrcFile.testUnionAndTimestamp.orc": "unions",
    "orc-file-11-format.orc": "Hive 0.11",
    "orc_split_elim.orc": "Hive 0.11",
    "version1999.orc": "no columns",
    "alltypes_plain.xz.avro": "xz",
}
# Their values are beyond Python's dates or Arrow's nanoseconds, or fastavro lacks their codec.
NOT_COMPARED = {"int96_from_spark.parquet", "nested_structs.rust.parquet", "alltypes_plain.zstandard.avro"}
MOST_BYTES = 4 << 20
MOST_ROWS = 20_000


def files(folder):
    paths = sorted(Path(ROOT, folder).iterdir()) if ROOT else []
    # One of these is small on disk but holds gigabytes.
    return [path for path in paths if path.stat().st_size < MOST_BYTES and "large_string_map" not in path.name]


def copied(towline, path, target, *options):
    """The message where it is refused."""
    run = towline.start("copy", path, target, "--quiet", *options, stdout=subprocess.DEVNULL)
    message = run.communicate(timeout=120)[1].decode(errors="replace")
    assert run.returncode in (0, 1), message
    return message if run.returncode else None


def comparable(value):
    if isinstance(value, dict):
        return [(key, comparable(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value)(map(comparable, value))
    return "NaN" if value != value else value


def values_of(column, kind):
    return comparable(
        column.slice(0, MOST_ROWS).cast(kind).cast(pa.int64() if pa.types.is_timestamp(kind) else kind).to_pylist()
    )


@pytest.mark.parametrize("path", files("parquet") + files("orc"), ids=lambda path: path.name)
def test_columnar_files_read_as_in_pyarrow(towline, path):
    message = copied(towline, path, "out.arrow")
    try:
        expected = pq.read_table(path) if path.suffix == ".parquet" else pyarrow.orc.read_table(path)
    except (pa.ArrowException, OSError):
        pytest.skip("pyarrow cannot read it")
    if path.name in REFUSED:
        assert REFUSED[path.name] in message
        return
    assert message is None
    found = pa.ipc.open_file(towline.folder / "out.arrow").read_all()
    assert (found.column_names, len(found)) == (expected.column_names, len(expected))
    for ours, theirs in [] if path.name in NOT_COMPARED else zip(found.columns, expected.columns, strict=True):
        assert values_of(ours, theirs.type) == values_of(theirs, theirs.type)


@pytest.mark.parametrize("path", files("avro"), ids=lambda path: path.name)
def test_avro_files_come_back_as_in_fastavro(towline, path):
    message = copied(towline, path, "out.avro", "--format", "avro")
    if path.name in REFUSED:
        assert REFUSED[path.name] in message
        return
    assert message is None
    if path.name in NOT_COMPARED:
        return
    with path.open("rb") as theirs, (towline.folder / "out.avro").open("rb") as ours:
        assert comparable(list(fastavro.reader(ours))) == comparable(list(fastavro.reader(theirs)))


@pytest.mark.parametrize("path", files("json"), ids=lambda path: path.name)
def test_json_is_taken_or_refused_as_the_suite_says(towline, path):
    (towline.folder / "in.json").write_bytes(b'{"v":[' + path.read_bytes() + b"]}")
    message = copied(towline, "in.json", "out.jsonl", "--type", "v=json")
    try:
        expected = json.loads((towline.folder / "in.json").read_bytes().decode(), parse_constant=str)
    except (ValueError, RecursionError):
        assert message
        return
    assert message is None
    assert json.loads((towline.folder / "out.jsonl").read_bytes()) == expected

"""What holds for every store. A store joins through tests/support/stores.py."""

import io
import os
import random
import resource
import signal
import socket
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.proxy import Answer, Once, Proxy, cut_answer, lose_answer
from support.stores import STORES, LocalFolder

TREE = {"a.txt": b"alpha", "empty": b"", "d/e/f.bin": bytes(range(256)), "d/.hidden": b"h", "_delta_log/0.json": b"{}"}
LARGE = random.Random(1).randbytes(17 << 20 | 123)  # Three parts, the last one short.
ODD_NAMES = ["d/a+b c", "d/%2F", "d/é", "d/50%", "d/a&b=<c>", "d/x?y#z", "d/'q\"", "d/[1]*", "d/~;,@$", " lead/ x"]


@pytest.fixture(params=STORES)
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def http_store(store):
    if store.port is None:
        pytest.skip("it is not reached over HTTP")
    return store


@pytest.fixture
def here(towline):
    return LocalFolder(towline.folder / "here")


def is_part(request):
    return len(request.body) > 1 << 20


def test_a_tree_goes_up_and_down_exactly(towline, store, here):
    here.fill(TREE)
    assert towline.copy(here.url(), store.url("up/"))["files_written"] == len(TREE)
    assert store.files("up/") == TREE

    store.fill({f"theirs/{name}": data for name, data in TREE.items()} | {"theirs-too/x": b"not below it"})
    towline.copy(store.url("theirs"), here.url("down/"))
    assert here.files("down/") == TREE


def test_a_large_file_goes_up_across_and_down(towline, store, here):
    here.write("in/large", LARGE)
    towline.copy(here.url("in/"), store.url("up/"))
    towline.copy(store.url("up/"), store.url("across/"))
    towline.copy(store.url("across/large"), here.url("down/"))
    assert store.read("up/large") == store.read("across/large") == here.read("down/large") == LARGE
    assert store.open_uploads() == []


def test_odd_names_are_kept_byte_for_byte(towline, store, here):
    files = {name: name.encode() for name in ODD_NAMES}
    here.fill(files)
    towline.copy(here.url(), store.url("up/"))
    towline.copy(store.url("up/"), store.url("across/"))
    towline.copy(store.url("across/"), here.url("down/"), "--move")
    assert store.files("up/") == here.files("down/") == files
    assert store.files("across/") == {}


def test_a_listing_goes_past_its_first_page(towline, store, here):
    count = (store.page_size or 300) + 5
    here.fill({f"in/d/{number}": b"" for number in range(count)})
    towline.copy(here.url("in/"), store.url("many/"))
    towline.copy(store.url("many/d/"), here.url("out/"), "--move")
    assert set(here.files("out/")) == {str(number) for number in range(count)}
    assert store.files() == {}


def test_a_glob_takes_what_it_matches(towline, store, here):
    store.fill({"y=1/a.csv": b"1", "y=1/b.txt": b"2", "y=2/deep/c.csv": b"3", "z/d.csv": b"4"})
    towline.copy(store.url("y=*/**/*.csv"), here.url("out/"))
    assert here.files("out/") == {"y=1/a.csv": b"1", "y=2/deep/c.csv": b"3"}


@pytest.mark.parametrize("name", ["nothing.csv", "nothing/", "nothing/*.csv"])
def test_a_missing_source_is_an_error(towline, store, here, name):
    assert "nothing" in towline.refuse(store.url(name), here.url("out/"))
    assert here.names() == []


def test_modes(towline, store, here):
    here.fill({"same": b"1", "changed": b"new!", "d/added": b"3"})
    before = {"changed": b"old", "extra": b"4"}
    store.fill({f"t/{name}": data for name, data in before.items()})
    assert "--mode" in towline.refuse(here.url(), store.url("t/"))
    assert store.files("t/") == before
    towline.refuse(here.url("changed"), store.url("t/"), "--mode", "append")
    assert store.files("t/") == before

    towline.copy(here.url(), store.url("t/"), "--mode", "sync")
    assert store.files("t/") == before | here.files()
    assert towline.copy(here.url(), store.url("t/"), "--mode", "sync", "--delete")["files_written"] == 0
    assert store.files("t/") == here.files()

    towline.copy(here.url("d/"), store.url("t/"), "--mode", "replace")
    assert store.files("t/") == {"added": b"3"}


def test_a_backup_restores_times_modes_and_empty_folders(towline, store, here):
    here.write("in/d/private", b"x")
    (here.path / "in/hollow").mkdir()
    (here.path / "in/d/private").chmod(0o640)
    os.utime(here.path / "in/d/private", (1_000_000_000, 1_000_000_000))
    towline.copy(here.url("in/"), store.url("backup/"), "--preserve")
    towline.copy(store.url("backup/"), here.url("out/"), "--preserve")
    restored = (here.path / "out/d/private").stat()
    assert (restored.st_mtime, restored.st_mode & 0o7777) == (1_000_000_000, 0o640)
    assert list((here.path / "out/hollow").iterdir()) == []


def test_content_types_and_metadata_are_kept(towline, store):
    if not store.keeps_metadata:
        pytest.skip("it has no metadata")
    store.write("in/page", b"<p>", content_type="text/html; charset=utf-8", metadata={"owner": "ann  lee"})
    towline.copy(store.url("in/"), store.url("out/"))
    content_type, metadata = store.describe("out/page")
    assert (content_type, metadata["owner"]) == ("text/html; charset=utf-8", "ann  lee")


def test_tables_go_to_and_from_it(towline, store, here):
    table = pa.table({"id": range(50_000), "text": [f"row {number}" for number in range(50_000)]})
    pq.write_table(table, here.path / "in.parquet", row_group_size=10_000)
    towline.copy(here.url("in.parquet"), store.url("t.csv.gz"))
    towline.copy(store.url("t.csv.gz"), store.url("parts/"), "--format", "parquet")
    parts = [pq.read_table(io.BytesIO(data)) for data in store.files("parts/").values()]
    assert pa.concat_tables(parts).sort_by("id").to_pydict() == table.to_pydict()

    towline.copy(store.url("parts/"), here.url("out.parquet"))
    assert pq.read_table(here.path / "out.parquet").sort_by("id").to_pydict() == table.to_pydict()
    towline.refuse(here.url("in.parquet"), store.url("t.csv.gz"))


def test_a_table_that_fails_late_leaves_nothing(towline, store):
    rows = b"id,text\n" + (b"1," + b"x" * 1000 + b"\n") * 20_000 + b"1,2,3\n"
    towline.refuse("-", store.url("t.csv"), "--type", "id=int32", stdin=rows)
    assert (store.names(), store.open_uploads()) == ([], [])


def test_a_full_disk_fails_a_download(towline, store, here):
    store.write("in/file", bytes(1 << 20))
    run = towline.start(
        "copy",
        store.url("in/"),
        here.url("out/"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)),
    )
    run.communicate()
    assert (run.returncode, here.names()) == (1, [])


def test_secrets_are_in_no_output_and_wrong_ones_are_refused(towline, store, here):
    store.write("in/a", b"1")
    runs = [
        towline.run("copy", store.url("in/"), here.url("out/"), "--json"),
    ]
    runs.append(towline.run("plan", store.url("in/"), here.url("planned/")))
    if (wrong := store.spoil_credentials()) is None:
        pytest.skip("it has no credentials")
    for source, target in [(store.url("in/a"), here.url("again/")), (here.url("out/"), store.url("new/"))]:
        runs.append(towline.run("copy", source, target, "--json", status=1))
    assert store.names() == ["in/a"]
    output = "".join(run.stdout.decode() + run.stderr for run in runs)
    assert [secret for secret in (*store.secrets, wrong) if secret in output] == []


def test_a_refused_connection_is_a_clear_failure(towline, http_store, here):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        http_store.route_through(deaf.getsockname()[1])
        assert "connect" in towline.refuse(http_store.url("in/"), here.url("out/"))


@pytest.mark.parametrize(
    "fault",
    [lambda *_: Answer(500), lambda *_: Answer(503), lose_answer, cut_answer],
    ids=["500", "503", "lost", "cut"],
)
def test_every_request_may_fail_once(towline, http_store, here, fault):
    files = {"small": b"s" * 1000, "large": LARGE}
    here.fill(files)
    # An upload whose id was lost on the way can only be left behind.
    with Proxy(http_store.port, Once(fault, lambda request: "uploads" not in request.query)) as proxy:
        http_store.route_through(proxy.port)
        towline.copy(here.url(), http_store.url("up/"))
        towline.copy(http_store.url("up/"), here.url("down/"))
    assert http_store.files("up/") == here.files("down/") == files
    assert http_store.open_uploads() == []


def test_a_lost_answer_does_not_make_anothers_file_ours(towline, http_store, here):
    here.write("a", b"ours!")

    def another_writes_first(request, forward):
        http_store.write("t/a", b"their")

    with Proxy(http_store.port, Once(another_writes_first, lambda request: request.body == b"ours!")) as proxy:
        http_store.route_through(proxy.port)
        assert "exists" in towline.refuse(here.url(), http_store.url("t/"), "--move")
    assert (http_store.read("t/a"), here.read("a")) == (b"their", b"ours!")


def test_a_file_that_changes_while_it_is_read_fails_the_copy(towline, http_store, here):
    http_store.write("in/a", b"before")

    def change(request, forward):
        http_store.write("in/a", b"after!")
        return forward(request)

    is_read = lambda request: request.method == "GET" and request.path.endswith("/in/a")  # noqa: E731
    with Proxy(http_store.port, Once(change, is_read)) as proxy:
        http_store.route_through(proxy.port)
        assert "changed" in towline.refuse(http_store.url("in/"), here.url("out/"))
    assert here.names() == []


def test_a_listing_that_fails_deletes_nothing(towline, http_store, here):
    here.write("keep", b"1")
    http_store.write("in/keep", b"1")
    with Proxy(http_store.port, lambda *_: Answer(403)) as proxy:
        http_store.route_through(proxy.port)
        towline.refuse(http_store.url("in/"), here.url(), "--mode", "sync", "--delete")
    assert here.files() == {"keep": b"1"}


def test_a_refused_part_leaves_nothing(towline, http_store, here):
    here.write("large", LARGE)
    passed = threading.Lock()

    def rule(request, forward):
        return Answer(403) if is_part(request) and not passed.acquire(blocking=False) else forward(request)

    with Proxy(http_store.port, rule) as proxy:
        http_store.route_through(proxy.port)
        assert "large" in towline.refuse(here.url(), http_store.url("t/"), "--parallel", "1")
    assert (http_store.names(), http_store.open_uploads()) == ([], [])


def test_an_interrupt_leaves_nothing(towline, http_store, here):
    here.write("large", LARGE)
    stored = threading.Event()

    def rule(request, forward):
        answer = forward(request)
        if is_part(request):
            stored.set()
            proxy.closing.wait()
        return answer

    with Proxy(http_store.port, rule) as proxy:
        http_store.route_through(proxy.port)
        run = towline.start("copy", here.url(), http_store.url("t/"), "--parallel", "1")
        assert stored.wait(60)
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=60)
    assert (run.returncode, http_store.names(), http_store.open_uploads()) == (130, [], [])

"""Files copied byte for byte: layouts, filters, modes, moves, backups and plans."""

import json
import os
import random
import resource
import shutil
import stat
import struct

import pytest
from support.proxy import Answer, Proxy
from support.stores import LocalFolder

MANIFEST = "_towline_manifest.json"
LARGE = random.Random(1).randbytes(17 << 20 | 5)  # Three ranges.
SMALL = {"a.csv": b"a", "d/b.csv": b"bb", "d/e/c.txt": b"", "_delta_log/0.json": b"{}", ".hidden": b"h"}
OLD_NS = 1_500_000_000_123_456_789


@pytest.fixture
def here(tmp_path):
    return LocalFolder(tmp_path / "here")


@pytest.fixture(params=["local", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


def set_time(path, ns):
    os.utime(path, ns=(ns, ns))


def needs_xattrs(folder):
    try:
        os.setxattr(folder, "user.probe", b"")
        os.removexattr(folder, "user.probe")
    except OSError:
        pytest.skip("the file system has no extended attributes")


def snapshot(root):
    """All that a backup must bring back."""
    found = {}
    for path in [root, *root.rglob("*")]:
        facts = path.stat()
        attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
        content = path.read_bytes() if path.is_file() else None
        found[path.relative_to(root)] = (
            content,
            facts.st_mtime_ns,
            facts.st_mode,
            facts.st_uid,
            facts.st_gid,
            attributes,
        )
    return found


def test_a_tree_goes_there_within_the_store_and_back(towline, here, store, tmp_path):
    files = SMALL | {"big/large.bin": LARGE, "odd/a+b c%2F é?#.x": b"odd"}
    here.fill(files)
    report = towline.copy(here.url(), store.url("one/"))
    assert (report["files_written"], report["bytes_written"]) == (len(files), sum(map(len, files.values())))
    assert sum("large.bin, bytes" in split["range"] for split in report["splits"]) == 3
    assert (f"one/{MANIFEST}" in store.names()) == (not store.real_folders)
    towline.copy(store.url("one/"), store.url("two/"))
    assert store.files("two/") == files
    towline.copy(store.url("two/"), "back/")
    back = LocalFolder(tmp_path / "back")
    assert back.names() == sorted(files)
    assert back.files() == files


def test_a_copy_within_a_store_passes_no_bytes_through_us(towline, s3):
    s3.write("from/small", b"small", content_type="text/plain", metadata={"origin": "test"})
    s3.write("from/large", LARGE, content_type="video/mp4", metadata={"origin": "test"})
    with Proxy(s3.port) as proxy:
        s3.route_through(proxy.port)
        towline.copy(s3.url("from/"), s3.url("to/"))
    assert not [request for request in proxy.requests if request.method == "GET" and "/from/" in request.path]
    assert s3.files("to/") == s3.files("from/")
    for name in ("small", "large"):
        content_type, metadata = s3.describe(f"to/{name}")
        assert (content_type, metadata["origin"]) == (s3.describe(f"from/{name}")[0], "test")


def test_a_backup_restores_what_was_deleted(towline, here, store):
    needs_xattrs(here.path)
    here.fill(SMALL | {"large.bin": LARGE, "private/key": b"k"})
    (here.path / "empty/nested").mkdir(parents=True)
    for name in ("a.csv", "large.bin", "d"):
        os.setxattr(here.path / name, "user.origin", "café".encode())
    os.setxattr(here.path / "a.csv", "user.mime_type", b"text/csv")
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(here.path / "d/b.csv", "system.posix_acl_access", access_list)
    os.setxattr(here.path / "d/e", "system.posix_acl_default", access_list)
    for name, mode in {"private": 0o700, "private/key": 0o400, "large.bin": 0o777, "empty": 0o2775}.items():
        (here.path / name).chmod(mode)
    if os.geteuid() == 0:
        os.chown(here.path / "a.csv", 1234, 4321)
    for number, path in enumerate([here.path, *here.path.rglob("*")]):
        set_time(path, OLD_NS + number)
    before = snapshot(here.path)

    towline.copy(here.url(), store.url("backup/"), "--preserve")
    shutil.rmtree(here.path)
    towline.copy(store.url("backup/"), here.url(), "--preserve")
    assert snapshot(here.path) == before


def test_times_and_empty_folders_are_kept_by_default(towline, here, store, tmp_path):
    here.fill({"d/a": b"a"})
    (here.path / "empty").mkdir()
    set_time(here.path / "d/a", OLD_NS)
    towline.copy(here.url(), store.url("backup/"))
    towline.copy(store.url("backup/"), "back/")
    assert sorted(os.listdir(tmp_path / "back")) == ["d", "empty"]
    assert (tmp_path / "back/d/a").stat().st_mtime_ns == OLD_NS


def test_objects_keep_their_type_and_metadata_through_a_local_backup(towline, s3, tmp_path):
    needs_xattrs(tmp_path)
    s3.write("from/page", b"<p>", content_type="text/html", metadata={"author": "me"})
    towline.copy(s3.url("from/"), "backup/")
    towline.copy("backup/", s3.url("to/"))
    content_type, metadata = s3.describe("to/page")
    assert (content_type, metadata["author"]) == ("text/html", "me")


def test_a_local_copy_is_no_more_open_than_its_original(towline, here, tmp_path):
    here.fill({"private/small": b"s", "private/large": LARGE})
    modes = {"private": 0o700, "private/small": 0o600, "private/large": 0o700}
    for name, mode in modes.items():
        (here.path / name).chmod(mode)
    for mode in ("create", "sync"):
        towline.copy(here.url(), f"{mode}/", "--mode", mode)
        assert {name: stat.S_IMODE((tmp_path / mode / name).stat().st_mode) for name in modes} == modes


FILTERED = ["a.csv", "a.txt", "logs/2024/b.csv", "logs/2025/c.csv", "logs/tmp/d.csv", "old/logs/e.csv", "tmp"]


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("", ["--include", "*.txt", "--include", "b.*"], ["a.txt", "logs/2024/b.csv"]),
        ("", ["--include", "logs/202?"], ["logs/2024/b.csv", "logs/2025/c.csv"]),
        ("", ["--exclude", "logs"], ["a.csv", "a.txt", "tmp"]),
        ("", ["--exclude", "/logs", "--include", "*.csv"], ["a.csv", "old/logs/e.csv"]),
        ("", ["--include", "tmp/"], ["logs/tmp/d.csv"]),
        ("", ["--prefix", "logs/20"], ["logs/2024/b.csv", "logs/2025/c.csv"]),
        ("", ["--files-from", "list"], ["a.txt", "logs/tmp/d.csv"]),
        ("", ["--layout", "flatten", "--include", "logs/**/*.csv"], ["b.csv", "c.csv", "d.csv"]),
        ("", ["--modified-before", "2001-01-01"], []),
        ("logs/2*/*.csv", [], ["2024/b.csv", "2025/c.csv"]),
        ("**/logs/*.csv", [], ["old/logs/e.csv"]),
        ("a.csv", [], ["a.csv"]),
    ],
)
def test_filters(towline, store, tmp_path, source, options, expected):
    store.fill(dict.fromkeys(FILTERED, b"x"))
    (tmp_path / "list").write_text("a.txt\n./logs/tmp/d.csv\n\na.txt\n")
    towline.copy(store.url(source), "out/", *options)
    assert LocalFolder(tmp_path / "out").names() == expected


def test_a_time_window_includes_its_start_and_not_its_end(towline, here, tmp_path):
    start_ns = 1_704_067_200 * 10**9
    for name, ns in {"before": -1, "start": 0, "last": 3600 * 10**9 - 1, "end": 3600 * 10**9}.items():
        here.write(name, b"")
        set_time(here.path / name, start_ns + ns)
    towline.copy(here.url(), "out/", "--modified-after", "2024-01-01", "--modified-before", "2024-01-01T03:00:00+02:00")
    assert sorted(os.listdir(tmp_path / "out")) == ["last", "start"]


def test_a_glob_lists_only_the_folders_that_can_match(towline, s3):
    s3.fill({"2024/in/a.csv": b"a", "2024/out/b.csv": b"b", "other/in/c.csv": b"c"})
    with Proxy(s3.port) as proxy:
        s3.route_through(proxy.port)
        assert towline.copy(s3.url("20*/in/*.csv"), "out/")["files_written"] == 1
    listed = {request.query["prefix"] for request in proxy.requests if "delimiter" in request.query}
    assert {"20", "2024/in", "2024/in/"} <= listed
    assert not [prefix for prefix in listed if prefix.startswith(("other", "2024/out"))]


def test_a_deep_skewed_tree_is_listed_whole(towline, here, store):
    files = {f"a/b/c/{folder}/{number}": b"" for folder in "xy" for number in range(520)}
    files |= dict.fromkeys(["0", "a/b/loose", "a/z/late", "z"], b"")
    here.fill(files)
    towline.copy(here.url(), store.url("lake/"))
    plan = towline.plan(store.url("lake/"), "--max-bytes", "1MB")
    assert sorted(file["path"] for split in plan["splits"] for file in split["files"]) == sorted(files)


def test_a_plan_covers_every_byte_in_units_of_at_most_the_size(towline, here):
    sizes = {f"big/{number}/{number}": 37 * number for number in range(40)} | {"big/loose": 10, "large": 3500}
    here.fill({name: bytes(size) for name, size in sizes.items()})
    plan = towline.plan(here.url(), "--max-bytes", "1kB")
    covered = {}
    for split in plan["splits"]:
        assert sum(file["bytes"] for file in split["files"]) == split["estimated_bytes"] <= 1000
        for file in split["files"]:
            assert file["offset"] == covered.get(file["path"], 0)
            covered[file["path"]] = file["offset"] + file["bytes"]
    assert covered == sizes
    assert plan["estimated_bytes"] == sum(sizes.values())


def test_flatten_refuses_two_files_of_one_name(towline, here, tmp_path):
    here.fill({"a/same": b"1", "b/same": b"2"})
    assert "same has the name of another file" in towline.refuse(here.url(), "out/", "--layout", "flatten")
    assert not (tmp_path / "out").exists()


def test_merge_joins_the_rows_of_the_chosen_files(towline, here, tmp_path):
    here.fill({"a/1.csv": b"n\n1\n", "b/2.csv": b"n\n2\n", "b/3.csv": b"n\n3\n"})
    towline.copy(here.url(), "all.csv", "--layout", "merge", "--exclude", "3.csv")
    assert (tmp_path / "all.csv").read_text() == "n\n1\n2\n"


def test_create_append_and_replace(towline, here, store):
    here.fill({"one/a": b"1", "one/d/b": b"1", "two/d/c": b"2", "three/a": b"3"})
    towline.copy(here.url("one/"), store.url("to/"))
    assert "already holds data" in towline.refuse(here.url("two/"), store.url("to/"))
    towline.copy(here.url("two/"), store.url("to/"), "--mode", "append")
    assert "exists" in towline.refuse(here.url("three/"), store.url("to/"), "--mode", "append")
    assert store.files("to/") == {"a": b"1", "d/b": b"1", "d/c": b"2"}
    towline.copy(here.url("three/"), store.url("to/"), "--mode", "replace")
    assert store.files("to/") == {"a": b"3"}


@pytest.mark.parametrize("direction", ["up", "down", "within"])
def test_sync_copies_only_what_differs(towline, here, store, direction):
    source = here if direction == "up" else store
    target = here if direction == "down" else store

    def sync(*options):
        report = towline.copy(source.url("from/"), target.url("to/"), "--mode", "sync", *options)
        return report["files_written"], report["files_unchanged"], report["files_deleted"]

    source.fill({"from/same": b"1", "from/d/edited": b"1", "from/large": LARGE})
    assert sync() == (3, 0, 0)
    manifest = target.read(f"to/{MANIFEST}")
    assert sync("--delete") == (0, 3, 0)
    assert target.read(f"to/{MANIFEST}") == manifest
    source.fill({"from/d/edited": b"2", "from/new": b"2"})
    target.fill({"to/gone/extra": b"x"})
    assert sync() == (2, 2, 0)
    assert sync("--delete") == (0, 4, 1)
    assert target.files("to/") == source.files("from/")
    assert not (here.path / "to/gone").exists()


def test_sync_notices_a_file_replaced_by_an_older_one(towline, here, store):
    here.write("a", b"new")
    towline.copy(here.url(), store.url("to/"), "--mode", "sync")
    here.write("a", b"old")
    set_time(here.path / "a", OLD_NS)
    towline.copy(here.url(), store.url("to/"), "--mode", "sync")
    assert store.read("to/a") == b"old"


def test_sync_allows_for_a_target_that_rounds_times(towline, here, local):
    for folder, ns in ((here, OLD_NS), (local, OLD_NS // 10**9 * 10**9)):
        folder.write("a", b"a")
        set_time(folder.path / "a", ns)
    assert towline.copy(here.url(), local.url(), "--mode", "sync")["files_written"] == 0


def test_a_restored_backup_is_in_sync_with_it(towline, here, s3):
    here.fill(SMALL)
    towline.copy(here.url(), s3.url("backup/"))
    assert towline.copy(s3.url("backup/"), here.url(), "--mode", "sync")["files_written"] == 0


def test_sync_does_not_delete_what_the_filters_leave_out(towline, here, store):
    here.fill({"new.csv": b"", "old.csv": b""})
    set_time(here.path / "old.csv", OLD_NS)
    store.fill({"old.csv": b"kept", "d/notes.txt": b"kept", "d/extra.csv": b""})
    options = ["--mode", "sync", "--delete", "--exclude", "*.txt", "--modified-after", "2020-01-01"]
    towline.copy(here.url(), store.url(), *options)
    assert store.files() == {"new.csv": b"", "old.csv": b"kept", "d/notes.txt": b"kept"}
    towline.copy(here.url("n*.csv"), store.url(), "--mode", "sync", "--delete")
    assert len(store.files()) == 3


def test_deletions_are_limited_and_can_be_previewed(towline, here, store):
    here.fill({"new": b"new"})
    store.fill({"x": b"", "d/y": b""})
    sync = [here.url(), store.url(), "--mode", "sync", "--delete"]
    lines = towline.run("copy", *sync, "--dry-run").stdout.decode().splitlines()
    assert sorted(lines) == ["copy new", "delete d/y", "delete x"]
    report = towline.copy(*sync, "--dry-run")
    assert (report["dry_run"], len(report["changes"]), report["files_deleted"]) == (True, 3, 2)
    assert store.names() == ["d/y", "x"]
    assert "--max-delete 1" in towline.refuse(*sync, "--max-delete", "1")
    assert store.names() == ["d/y", "new", "x"]
    towline.copy(*sync, "--max-delete", "2")
    assert store.names() == [MANIFEST, "new"]


@pytest.mark.parametrize("mode", [["sync", "--delete"], ["replace"]])
def test_a_missing_empty_or_broken_source_deletes_nothing(towline, here, store, mode):
    store.fill({"kept": b"k"})
    (here.path / "empty").mkdir()
    here.write("broken/a", b"a")
    (here.path / "broken/link").symlink_to("nowhere")
    for source in ("missing/", "empty/", "nothing*", "broken/"):
        towline.refuse(here.url(source), store.url(), "--mode", *mode)
        assert store.read("kept") == b"k"


def test_a_listing_that_fails_halfway_deletes_nothing(towline, s3, here):
    s3.fill({"a/x": b"x", "b/y": b"y"})
    here.fill({"b/y": b"y", "b/extra": b"e"})

    def rule(request, forward):
        return Answer(403) if request.query.get("prefix") == "b/" else forward(request)

    with Proxy(s3.port, rule) as proxy:
        s3.route_through(proxy.port)
        towline.refuse(s3.url("*/*"), here.url(), "--mode", "sync", "--delete")
    assert {"b/y", "b/extra"} <= set(here.names())


def test_a_failed_sync_leaves_no_manifest_and_no_parts(towline, here, s3):
    here.write("a", b"a")
    towline.copy(here.url(), s3.url(), "--mode", "sync")
    here.write("large", LARGE)

    def rule(request, forward):
        return Answer(403) if request.query.get("partNumber") == "2" else forward(request)

    with Proxy(s3.port, rule) as proxy:
        s3.route_through(proxy.port)
        towline.refuse(here.url(), s3.url(), "--mode", "sync", "--move")
    assert (s3.names(), s3.open_uploads(), here.names()) == (["a"], [], ["a", "large"])


def test_sync_removes_what_a_killed_run_left(towline, here, local):
    here.write("a", b"a")
    local.write(".0123456789ab-0.towline-part", b"half")
    towline.copy(here.url(), local.url(), "--mode", "sync")
    assert local.names() == [MANIFEST, "a"]


def test_move_takes_only_what_it_copied(towline, here, store):
    store.fill({"in/a.csv": b"a", "in/d/b.csv": LARGE, "in/keep.txt": b"k"})
    move = [store.url("in/"), here.url(), "--move", "--exclude", "*.txt"]
    towline.copy(*move, "--dry-run")
    assert (len(store.names()), here.names()) == (3, [])
    assert towline.copy(*move)["files_moved"] == 2
    assert store.names() == ["in/keep.txt"]
    assert here.files() == {"a.csv": b"a", "d/b.csv": LARGE}


def test_a_move_that_cannot_commit_removes_nothing(towline, here, local):
    here.fill({"a": b"new", "b": b"new"})
    local.write("b", b"old")
    towline.refuse(here.url(), local.url(), "--mode", "append", "--move")
    assert (here.names(), local.files()) == (["a", "b"], {"b": b"old"})


def test_move_keeps_a_file_that_changed_after_its_copy(towline, here, s3):
    here.fill({"still": b"1", "edited": b"1"})

    def rule(request, forward):
        if request.method == "PUT" and request.path.endswith(MANIFEST):
            here.write("edited", b"22")
        return forward(request)

    with Proxy(s3.port, rule) as proxy:
        s3.route_through(proxy.port)
        report = towline.copy(here.url(), s3.url(), "--move")
    assert here.files() == {"edited": b"22"}
    assert "edited" in report["notes"][0]


def test_overlapping_ends(towline, store):
    files = {"lake/raw/a": b"a", "lake/raw/raw/a": b"inner"}
    store.fill(files)
    raw, lake = store.url("lake/raw/"), store.url("lake/")
    assert "already" in towline.refuse(raw, raw, "--mode", "sync", "--move")
    assert "holds the source" in towline.refuse(raw, lake, "--mode", "replace")
    assert "holds the source" in towline.refuse(raw, lake, "--mode", "sync", "--delete")
    assert "holds the source" in towline.refuse(lake, raw, "--mode", "replace")
    assert "land in the source" in towline.refuse(raw, lake, "--mode", "sync", "--include", "raw/a")
    assert store.files() == files
    for _ in range(2):
        towline.copy(lake, store.url("lake/backup/"), "--mode", "sync")
    assert store.files("lake/backup/") == {"raw/a": b"a", "raw/raw/a": b"inner"}


@pytest.mark.parametrize("key", ["../escaped", "d/../../escaped", "/rooted", "d//x", "d/./x", "n" * 256])
@pytest.mark.parametrize("mode", ["create", "sync"])
def test_a_key_that_a_folder_cannot_hold_is_refused(towline, s3, tmp_path, key, mode):
    # MinIO stores no such keys, but Amazon S3 does.
    s3.write("from/stand-in", b"x")

    def rule(request, forward):
        answer = forward(request)
        answer.body = answer.body.replace(b"stand-in", key.encode())
        if request.method != "HEAD":
            answer.headers["content-length"] = len(answer.body)
        return answer

    with Proxy(s3.port, rule) as proxy:
        s3.route_through(proxy.port)
        assert "--exclude" in towline.refuse(s3.url("from/"), "deep/out/", "--mode", mode)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_file_and_a_folder_of_one_name_are_refused(towline, here, local):
    here.fill({"file": b"", "folder/a": b""})
    local.fill({"file/kept": b"", "folder": b""})
    assert "a folder has that name" in towline.refuse(here.url("file"), local.url(), "--mode", "sync")
    assert "in the way" in towline.refuse(here.url("fo*"), local.url(), "--mode", "sync")
    assert local.names() == ["file/kept", "folder"]


def test_nothing_is_written_or_deleted_through_a_link_in_the_target(towline, here, local, tmp_path):
    outside = LocalFolder(tmp_path / "outside")
    outside.write("precious", b"p")
    (local.path / "d").symlink_to(outside.path)
    (local.path / "f").symlink_to(outside.path / "precious")
    here.fill({"one/d/precious": b"overwritten", "one/d/new": b"new", "two/f": b"file"})
    for mode in ("sync", "append"):
        towline.refuse(here.url("one/"), local.url(), "--mode", mode)
    towline.copy(here.url("two/"), local.url(), "--mode", "sync", "--delete")
    assert sorted(os.listdir(local.path)) == [MANIFEST, "f"]
    assert (local.read("f"), outside.files()) == (b"file", {"precious": b"p"})


def test_links_in_the_source_are_followed_and_special_files_refused(towline, here, local, tmp_path):
    local.write("d/a", b"a")
    (here.path / "file").symlink_to(local.path / "d/a")
    (here.path / "folder").symlink_to(local.path / "d")
    assert "symbolic link" in towline.refuse(here.url(), "out/", "--move")
    os.mkfifo(here.path / "fifo")
    (here.path / "loop").symlink_to(".")
    assert "fifo is not a regular file" in towline.refuse(here.url(), "out/", "--exclude", "loop")
    assert "loop is a link to a folder above it" in towline.refuse(here.url(), "out/", "--exclude", "fifo")
    towline.copy(here.url(), "out/", "--exclude", "fifo", "--exclude", "loop")
    assert LocalFolder(tmp_path / "out").files() == {"file": b"a", "folder/a": b"a"}
    assert not (tmp_path / "out/file").is_symlink()


def test_a_write_that_fails_publishes_nothing(towline, here, tmp_path):
    here.fill({"a": b"a", "large": LARGE})
    limit = (1 << 20, 1 << 20)
    process = towline.start(
        "copy", here.url(), "out/", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert b"out/large" in process.communicate()[1]
    assert (process.returncode, os.listdir(tmp_path)) == (1, ["here"])


def test_a_whole_account_is_a_source_and_a_target(towline, s3, here, tmp_path):
    full, empty = (f"{s3.bucket}-{name}" for name in ("full", "empty"))
    here.write(f"{full}/d/a", b"a")
    (here.path / empty).mkdir()
    try:
        towline.copy(here.url(), "s3://", "--mode", "append")
        assert s3.client.get_object(Bucket=full, Key="d/a")["Body"].read() == b"a"
        towline.copy("s3://", "back/", "--prefix", f"{s3.bucket}-")
        assert sorted(os.listdir(tmp_path / "back")) == [empty, full]
        assert LocalFolder(tmp_path / "back").files() == here.files()
        here.write("loose", b"")
        assert "only in buckets" in towline.refuse(here.url(), "s3://", "--mode", "sync")
    finally:
        s3.client.delete_object(Bucket=full, Key="d/a")
        for bucket in (full, empty):
            s3.client.delete_bucket(Bucket=bucket)


def test_named_connections_bring_their_own_endpoint_and_credentials(towline, s3, here, tmp_path):
    here.fill(SMALL)
    towline.env |= {"XDG_CONFIG_HOME": str(tmp_path), "LAKE_SECRET": s3.server.secret}
    s3.spoil_credentials()
    (tmp_path / "towline").mkdir()
    with Proxy(s3.port) as proxy:
        (tmp_path / "towline/connections.yaml").write_text(f"""
            disk: {here.path}
            lake:
              url: {s3.url()}
              endpoint: {proxy.url}
              access_key_id: {s3.server.key_id}
              secret_access_key: env:LAKE_SECRET
            """)
        towline.copy("@disk/d/", "@lake/to/")
    assert proxy.requests
    assert s3.files("to/") == here.files("d/")


def test_a_named_connection_can_be_a_database(towline, tmp_path):
    (tmp_path / "named.yaml").write_text("shop: sqlite:shop.db\n")
    towline.copy("-", "@shop", "--to-table", "t", "--connections", "named.yaml", stdin=b"n\n1\n")
    assert towline.run("copy", "sqlite:shop.db", "-", "--table", "t").stdout == b"n\n1\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('lake:\n  url: s3://b\n  secret: "hunter2\\q"\n', "not valid YAML at line 3"),
        ("lake:\n  secret: *hunter2\n", "not valid YAML at line 2"),
        ("lake:\n  secret: hunter2\n", "no url"),
        ("lake:\n  secret: [hunter2]\n", "line 2"),
        ("lake: env:NO_SUCH_VARIABLE\n", "NO_SUCH_VARIABLE"),
        ("hunter2\n", "no connection named lake"),
    ],
)
def test_a_faulty_connections_file_is_not_quoted(towline, tmp_path, text, expected):
    (tmp_path / "named.yaml").write_text(text)
    message = towline.refuse("@lake/x", "out/", "--connections", "named.yaml", status=2)
    assert expected in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    "options",
    [
        ["out/", "--delete"],
        ["out/", "--mode", "sync", "--max-delete", "1"],
        ["out/", "--mode", "sync", "--delete", "--move"],
        ["out/", "--mode", "sync", "--format", "parquet"],
        ["out.csv", "--move"],
        ["out/", "--layout", "merge"],
        ["out/", "--include", ""],
        ["out/", "--max-bytes", "5 pints"],
        ["out/", "--modified-after", "yesterday"],
        ["out/", "--add-column", "name"],
    ],
)
def test_options_that_do_not_fit_are_wrong_usage(towline, here, tmp_path, options):
    here.write("a.csv", b"n\n1\n")
    towline.refuse(here.url(), *options, status=2)
    assert os.listdir(tmp_path) == ["here"]


def test_constant_columns_are_added_and_cast(towline):
    def added(*options):
        return towline.run("copy", "-", "-", *options, stdin=b"n,m\n1,a\n2,b\n").stdout.decode()

    assert added("--add-column", "note=a,b=c", "--select", "n") == 'n,note\n1,"a,b=c"\n2,"a,b=c"\n'
    assert added("--add-column", "x=1.5", "--type", "x=decimal(4,2)", "--select", "x,m") == "x,m\n1.50,a\n1.50,b\n"
    assert "already" in towline.refuse("-", "-", "--add-column", "n=1", stdin=b"n\n1\n")


def test_the_dry_run_of_a_table_copy_prints_its_plan(towline, here, tmp_path):
    here.write("a.csv", b"n\n1\n")
    plan = json.loads(towline.run("copy", here.url("a.csv"), "a.parquet", "--dry-run", "--json").stdout)
    assert [column["name"] for column in plan["columns"]] == ["n"]
    assert os.listdir(tmp_path) == ["here"]

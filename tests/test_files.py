"""Local files and folders: listing, staging and publishing."""

import os
import resource
import stat
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.readers import duck


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in folder.rglob("*") if path.is_file()}


def ids(towline, source):
    return [int(line) for line in towline.run("copy", source, "-").stdout.split()[1:]]


def start_stalled_copy(towline, tmp_path, target, *options):
    """Returns once the copy is staging, and waits for the rest of its input."""
    process = towline.start("copy", "-", target, *options, stdin=-1)
    while not list(tmp_path.glob(".*.towline-staging/new")):
        process.stdin.write(b"1234567\n" * 100_000)
        process.stdin.flush()
    return process


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("d", [2, 10, 3, 4]),
        ("d/", [2, 10, 3, 4]),
        ("d/*.csv", [2, 10]),
        ("d/p-?.csv", [2]),
        ("d/*/*.csv", [3]),
        ("d/**/*.csv", [2, 10, 3, 4]),
        ("d/**/**/z.csv", [4]),
        ("d/_*.csv", [5]),
        ("d/_hidden.csv", [5]),
        ("a [1].csv", [7]),
    ],
)
def test_folders_and_globs(towline, tmp_path, source, expected):
    numbers = {"d/p-10.csv": 10, "d/p-2.csv": 2, "d/s/x.csv": 3, "d/s/y/z.csv": 4, "d/_hidden.csv": 5, "d/.t/a.csv": 6}
    write(tmp_path, {name: f"id\n{number}\n" for name, number in (numbers | {"a [1].csv": 7}).items()})
    assert ids(towline, source) == expected


@pytest.mark.parametrize(
    ("files", "source", "status", "named"),
    [
        ({}, "none/*.csv", 1, "none"),
        ({"d/a.csv": "a\n1\n"}, "d/*.parquet", 1, "matches no file"),
        ({"d/_SUCCESS": ""}, "d/", 1, "no data files"),
        ({"d/a.csv": "a\n1\n", "d/b.tsv": "a\n1\n"}, "d/", 2, "different formats"),
        ({"d/a.csv": "a\n1\n", "d/README": "hello"}, "d/", 2, "README"),
        ({"d/a.csv": "a\n1\n", "d/_delta_log/0.json": "{}"}, "d/", 1, "Delta"),
    ],
)
def test_a_listing_that_would_lose_something_is_refused(towline, tmp_path, files, source, status, named):
    write(tmp_path, files)
    assert named in towline.refuse(source, "out.parquet", status=status)


def test_a_broken_link_or_a_loop_is_not_skipped(towline, tmp_path):
    write(tmp_path, {"d/a.csv": "a\n1\n"})
    (tmp_path / "d/b.csv").symlink_to("gone.csv")
    assert "b.csv" in towline.refuse("d/", "out.parquet")
    (tmp_path / "d/b.csv").unlink()
    (tmp_path / "d/loop").symlink_to(".")
    assert "loop" in towline.refuse("d/", "out.parquet")


def test_files_go_to_a_folder_byte_for_byte(towline, tmp_path):
    files = {"a.csv": "not;really\r\ncsv", "deep/er/b.bin": "\0\1", "_delta_log/0.json": "{}", ".empty": ""}
    write(tmp_path / "from", files)
    (tmp_path / "from/a.csv").chmod(0o600)
    report = towline.copy("from/", "to/")
    assert tree(tmp_path / "to") == files
    assert (report["files_read"], report["files_written"]) == (4, 4)
    assert stat.S_IMODE((tmp_path / "to/a.csv").stat().st_mode) == 0o600

    write(tmp_path / "more", {"deep/c.bin": "c", "d.bin": "d"})
    towline.copy("more/", "to/", "--mode", "append")
    assert "a.csv" in towline.refuse("from/*.csv", "to/", "--mode", "append")
    assert tree(tmp_path / "to") == files | {"deep/c.bin": "c", "d.bin": "d"}


def test_an_option_turns_a_file_copy_into_a_table_copy(towline, tmp_path):
    write(tmp_path, {"a.csv": "id\n1\n"})
    towline.copy("a.csv", "to/", "--format", "parquet")
    assert duck(f"from '{tmp_path}/to/*.parquet'") == [(1,)]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("d/a.csv", "d/"),
        ("d/a.csv", "d/a.csv"),
        ("d/*.csv", "d/a.csv"),
        ("link/a.csv", "d/"),
        ("b.csv", "./"),
        ("b.csv", "../"),
    ],
)
def test_replace_spares_the_source_and_the_working_folder(towline, tmp_path, source, target):
    files = {"d/a.csv": "id\n1\n", "b.csv": "id\n2\n"}
    towline.folder = tmp_path / "outer/inner"
    write(towline.folder, files)
    (towline.folder / "link").symlink_to("d")
    assert "not replaced" in towline.refuse(source, target, "--mode", "replace")
    assert tree(towline.folder) == files


@pytest.mark.parametrize(("target", "mode"), [("out.csv", 0o600), ("out/", 0o710)])
@pytest.mark.parametrize("how", ["append", "replace"])
def test_a_private_target_stays_private(towline, tmp_path, target, mode, how):
    write(tmp_path, {"a.csv": "id\n1\n"})
    towline.copy("a.csv", target, "--format", "csv")
    (tmp_path / target).chmod(mode)
    towline.copy("a.csv", target, "--format", "csv", "--mode", how)
    assert stat.S_IMODE((tmp_path / target).stat().st_mode) == mode


def test_a_linked_target_is_written_through(towline, tmp_path):
    write(tmp_path, {"a.csv": "id\n1\n", "real.csv": "id\n2\n"})
    (tmp_path / "link.csv").symlink_to("real.csv")
    towline.copy("a.csv", "link.csv", "--mode", "replace")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "real.csv").read_text() == "id\n1\n"


def test_the_working_folder_can_be_filled(towline, tmp_path):
    write(tmp_path, {"a.csv": "id\n1\n", "here/.keep": ""})
    towline.folder = tmp_path / "here"
    inode = towline.folder.stat().st_ino
    towline.copy("../a.csv", "./", "--format", "parquet")
    assert towline.folder.stat().st_ino == inode
    assert len(os.listdir(towline.folder)) == 2
    assert duck(f"from '{towline.folder}/*.parquet'") == [(1,)]


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ("b,a\nx,1\n", "b,a\nx,1\ny,2\n"),
        ('"b","a"\r\nx,1\r\n', '"b","a"\r\nx,1\r\ny,2\r\n'),
        ("a,b\n1,x", "a,b\n1,x\n2,y\n"),
    ],
)
def test_appended_lines_follow_the_file(towline, tmp_path, old, expected):
    write(tmp_path, {"new.csv": "a,b\n2,y\n", "old.csv": old})
    towline.copy("new.csv", "old.csv", "--mode", "append")
    assert (tmp_path / "old.csv").read_bytes().decode() == expected


@pytest.mark.parametrize("old", [b"a;b\n1;x\n", b"a,c\n1,x\n", b"a,b,c\n1,x,y\n", "a,b\n1,x\n".encode("utf-16")])
def test_lines_are_not_appended_to_a_file_of_another_shape(towline, tmp_path, old):
    write(tmp_path, {"new.csv": "a,b\n2,y\n"})
    (tmp_path / "old.csv").write_bytes(old)
    assert "append" in towline.refuse("new.csv", "old.csv", "--mode", "append")
    assert (tmp_path / "old.csv").read_bytes() == old


def test_appended_parts_take_the_folders_columns(towline, tmp_path):
    (tmp_path / "d").mkdir()
    old = pa.table({"n": pa.array([1], pa.int16()), "zip": ["00501"]})
    pq.write_table(old, tmp_path / "d/old.parquet")
    write(tmp_path, {"fits.csv": "zip,n\n12345,2\n", "large.csv": "zip,n\n1,70000\n"})
    towline.copy("fits.csv", "d/", "--format", "parquet", "--mode", "append")
    assert "70000" in towline.refuse("large.csv", "d/", "--format", "parquet", "--mode", "append")
    assert [pq.read_schema(path).types for path in (tmp_path / "d").iterdir()] == [old.schema.types] * 2
    assert duck(f"from '{tmp_path}/d/*.parquet' order by n") == [(1, "00501"), (2, "12345")]


def test_a_folder_takes_several_new_files_in_one_step(towline, tmp_path):
    write(tmp_path, {"d/old.bin": "old"} | {f"new/{number}.bin": "new" for number in range(300)})
    process = towline.start("copy", "new/", "d/", "--mode", "append")
    counts = set()
    while process.poll() is None:
        counts.add(
            sum((tmp_path / f"d/{number}.bin").exists() for number in (0, 299)) * 10 + (tmp_path / "d/old.bin").exists()
        )
    assert process.communicate() and process.returncode == 0
    assert len(os.listdir(tmp_path / "d")) == 301
    assert all(count % 10 == 1 for count in counts)


@pytest.mark.parametrize("target", ["out.csv", "out/"])
def test_a_second_run_is_refused_and_a_dead_run_is_cleaned_up(towline, tmp_path, target):
    write(tmp_path, {"a.csv": "id\n1\n"})
    with start_stalled_copy(towline, tmp_path, target) as first:
        assert "another copy" in towline.refuse("a.csv", target)
        first.kill()
    assert not (tmp_path / target).exists()
    towline.copy("a.csv", target)
    assert sorted(os.listdir(tmp_path)) == ["a.csv", target.rstrip("/")]


def test_a_file_that_appears_meanwhile_is_not_overwritten(towline, tmp_path):
    with start_stalled_copy(towline, tmp_path, "out.csv") as process:
        write(tmp_path, {"out.csv": "precious"})
        assert b"appeared" in process.communicate()[1]
    assert process.returncode == 1
    assert tree(tmp_path) == {"out.csv": "precious"}


@pytest.mark.parametrize("target", ["new/folders/out.csv", "new/folders/out/"])
def test_a_full_disk_fails_and_leaves_nothing(towline, tmp_path, target):
    duck(f"copy (select md5(range::text) t from range(50000)) to '{tmp_path}/in.parquet'")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = towline.start("copy", "in.parquet", target, "--format", "csv", preexec_fn=limit_file_size)
    assert b"cannot write to new/folders/out" in process.communicate()[1]
    assert process.returncode == 1
    assert os.listdir(tmp_path) == ["in.parquet"]


def test_a_source_that_changes_meanwhile_is_refused(towline, tmp_path):
    duck(f"copy (select md5(range::text) t from range(1500000)) to '{tmp_path}/in.csv'")
    with towline.start("copy", "in.csv", "-", "--parallel", "1") as process:
        process.stdout.read(1)
        with open(tmp_path / "in.csv", "a") as file:
            file.write("more\n")
        assert b"changed while" in process.communicate()[1]
    assert process.returncode == 1


def test_named_pipes(towline, tmp_path):
    os.mkfifo(tmp_path / "in")
    os.mkfifo(tmp_path / "out")
    with towline.start("copy", "in", "out", "--format", "tsv") as process:
        time.sleep(0.05)  # The program is to wait for both other ends.
        threading.Thread(target=(tmp_path / "in").write_text, args=["a,b\n1,2\n"]).start()
        assert (tmp_path / "out").read_text() == "a\tb\n1\t2\n"
        assert process.wait() == 0

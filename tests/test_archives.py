import io
import os
import random
import tarfile
import zipfile

import pyarrow.parquet as pq
import pytest
from support.stores import LocalFolder

TREE = {"a.txt": b"alpha", "empty": b"", "d/é.bin": random.Random(1).randbytes(9 << 20), "d/.hidden": b"h"}


def write_archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def read_archive(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}


@pytest.mark.parametrize("name", ["t.zip", "t.tar", "t.tgz", "t.tar.bz2"])
def test_a_tree_is_packed_and_restored(towline, tmp_path, name):
    LocalFolder(tmp_path / "in").fill(TREE)
    (tmp_path / "in/hollow").mkdir()
    os.utime(tmp_path / "in/a.txt", (1_000_000_001, 1_000_000_001))
    (tmp_path / "in/a.txt").chmod(0o750)
    towline.copy("in/", name)
    assert read_archive(tmp_path / name) == TREE
    assert "--mode" in towline.refuse("in/", name)

    assert towline.copy(name, "out/", "--extract", "--preserve")["files_written"] == len(TREE)
    assert LocalFolder(tmp_path / "out").files() == TREE
    restored = (tmp_path / "out/a.txt").stat()
    assert (restored.st_mtime, restored.st_mode & 0o777) == (1_000_000_001, 0o750)
    assert (tmp_path / "out/hollow").is_dir()


def test_more_entries_than_a_plain_zip_counts(towline, tmp_path):
    write_archive(tmp_path / "in.zip", {str(number): b"" for number in range(65_600)})
    towline.copy("in.zip", "many/", "--extract")
    towline.copy("many/", "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert len(set(archive.namelist())) == 65_600


def test_archives_are_unpacked_where_they_lie(towline, tmp_path, s3):
    LocalFolder(tmp_path / "in").fill({"plain": b"p", "y/keep": b"k"})
    write_archive(tmp_path / "in/y/a.tar.gz", {"./x/1": b"1"})
    write_archive(tmp_path / "in/b.zip", {"2": b"2"})
    towline.copy("in/", s3.url("t/"), "--extract")
    assert s3.files("t/") == {"plain": b"p", "y/keep": b"k", "y/x/1": b"1", "2": b"2"}
    towline.copy(s3.url("t/"), s3.url("all.zip"))
    towline.copy(s3.url("all.zip"), "out/", "--extract")
    assert LocalFolder(tmp_path / "out").files() == s3.files("t/")


@pytest.mark.parametrize("entry", ["../escaped", "a/../../escaped", "{root}/escaped"])
@pytest.mark.parametrize("name", ["t.zip", "t.tar"])
def test_no_entry_leaves_the_target(towline, tmp_path, name, entry):
    write_archive(tmp_path / name, {"fine": b"1", entry.format(root=tmp_path): b"2"})
    assert "lead out of" in towline.refuse(name, "deep/out/", "--extract")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_a_link_is_refused(towline, tmp_path):
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        link = tarfile.TarInfo("door")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
    assert "link" in towline.refuse("t.tar", "out/", "--extract")


@pytest.mark.parametrize(("name", "size"), [("t.zip", 150), ("t.tar", 1024), ("t.tar", 1540), ("t.tgz", -4)])
def test_an_archive_that_is_cut_short_is_refused(towline, tmp_path, name, size):
    write_archive(tmp_path / name, {"a": b"1" * 100, "b": b"2" * 100})
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:size])
    assert name in towline.refuse(name, "out/", "--extract")
    assert not (tmp_path / "out").exists()


def test_a_wrong_checksum_is_refused(towline, tmp_path):
    write_archive(tmp_path / "t.zip", {"a": b"payload"})
    (tmp_path / "t.zip").write_bytes((tmp_path / "t.zip").read_bytes().replace(b"payload", b"paylord"))
    assert "damaged" in towline.refuse("t.zip", "out/", "--extract")


@pytest.mark.parametrize("name", ["t.zip", "t.tar.gz"])
def test_the_files_in_an_archive_are_a_table(towline, tmp_path, name):
    write_archive(tmp_path / name, {"x/1.csv": b"a\n1\n", "x/2.csv": b"a\n2\n", "__MACOSX/x/._1.csv": b"\0\5"})
    towline.copy(name, "out.parquet", "--add-path-column", "file")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "a": [1, 2],
        "file": [f"{name}/x/1.csv", f"{name}/x/2.csv"],
    }


@pytest.mark.parametrize("name", ["t.zip", "t.tar"])
def test_exclude_leaves_out_entries(towline, tmp_path, name):
    write_archive(tmp_path / name, {"a.csv": b"n\n1\n", "./old/b.csv": b"n\n2\n", "d/read.me": b"x"})
    options = ["--exclude", "/old/", "--exclude", "*.me"]
    towline.copy(name, "out/", "--extract", "--move", *options)
    assert LocalFolder(tmp_path / "out").files() == {"a.csv": b"n\n1\n"}
    assert len(read_archive(tmp_path / name)) == 3
    assert towline.run("copy", name, "-", *options).stdout == b"n\n1\n"


def test_hive_folders_in_an_archive_become_columns(towline, tmp_path):
    (tmp_path / "in/year=2024").mkdir(parents=True)
    write_archive(tmp_path / "in/year=2024/v=1.zip", {"k=a/x.csv": b"n\n1\n", "k=b%2Fc/x.csv": b"n\n2\n"})
    assert towline.run("copy", "in/", "-").stdout == b"n,year,k\n1,2024,a\n2,2024,b/c\n"


@pytest.mark.parametrize(("entry", "cause"), [("../b.csv", "unsafe"), ("./a.csv", "twice"), ("_delta_log/0", "Delta")])
def test_an_archive_whose_files_are_not_its_rows_is_refused(towline, tmp_path, entry, cause):
    write_archive(tmp_path / "t.tar", {"a.csv": b"n\n1\n", entry: b"n\n2\n"})
    assert cause in towline.refuse("t.tar", "out.parquet")


def test_unpacked_folders_keep_their_times_and_modes(towline, tmp_path, s3):
    LocalFolder(tmp_path / "in").fill({"private/a": b"1"})
    (tmp_path / "in/hollow").mkdir()
    (tmp_path / "in/private").chmod(0o700)
    os.utime(tmp_path / "in/private", (1_000_000_001, 1_000_000_001))
    towline.copy("in/", "t.tar")
    towline.copy("t.tar", "out/", "--extract", "--preserve")
    restored = (tmp_path / "out/private").stat()
    assert (restored.st_mtime, restored.st_mode & 0o777) == (1_000_000_001, 0o700)
    towline.copy("t.tar", s3.url(), "--extract")
    assert s3.keys() == ["hollow/", "private/a"]


def test_an_archives_manifest_is_not_unpacked(towline, tmp_path):
    write_archive(tmp_path / "t.zip", {"_towline_manifest.json": b"{}", "a": b"1"})
    towline.copy("t.zip", "out/", "--extract")
    assert os.listdir(tmp_path / "out") == ["a"]


def test_a_dry_run_foresees_that_an_entry_exists(towline, tmp_path):
    write_archive(tmp_path / "t.zip", {"a": b"1"})
    towline.copy("t.zip", "out/", "--extract")
    assert "out/a exists already" in towline.refuse("t.zip", "out/", "--extract", "--mode", "append", "--dry-run")


def test_a_glob_of_archives_is_packed(towline, tmp_path):
    LocalFolder(tmp_path / "in").fill({"a.zip": b"1", "b.zip": b"2"})
    towline.copy("in/*.zip", "all.zip")
    assert read_archive(tmp_path / "all.zip") == {"a.zip": b"1", "b.zip": b"2"}


def test_a_zipped_table_changes_its_encoding(towline, tmp_path):
    write_archive(tmp_path / "a.csv.zip", {"a.csv": "n\né\n".encode()})
    towline.copy("a.csv.zip", "b.csv.zip", "--encoding", "windows-1252")
    assert read_archive(tmp_path / "b.csv.zip") == {"b.csv": b"n\n\xe9\n"}


def test_a_folder_of_zipped_parts_is_appended_to(towline, tmp_path):
    for rows in (b"a,b\n1,x\n", b"b,a\ny,2\n"):
        towline.copy("-", "out/", "--format", "csv", "--compression", "zip", "--mode", "append", stdin=rows)
    parts = [data for path in (tmp_path / "out").glob("*.zip") for data in read_archive(path).values()]
    assert sorted(parts) == [b"a,b\n1,x\n", b"a,b\n2,y\n"]


@pytest.mark.parametrize("change", [["--extract"], ["--compression", "gzip"]])
def test_delete_spares_the_renamed_copy_of_an_excluded_file(towline, tmp_path, change):
    LocalFolder(tmp_path / "in").fill({"a.txt": b"1"})
    write_archive(tmp_path / "in/b.tar", {"c.txt": b"2"})
    towline.copy("in/", "out/", *change)
    before = LocalFolder(tmp_path / "out").files()
    options = ["--mode", "sync", "--delete", "--exclude", "b.tar"]
    assert "change names" in towline.refuse("in/", "out/", *change, *options, status=2)
    assert LocalFolder(tmp_path / "out").files() == before

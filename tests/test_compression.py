"""Files that are compressed as a whole, and changes of codec or encoding that need no parsing."""

import bz2
import gzip
import io
import random
import struct
import zipfile
import zlib

import cramjam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.stores import LocalFolder

_random = random.Random(1)
ROWS = 150_000
TEXT = b"id,word\n" + b"".join(b"%d,w%x\n" % (row, _random.getrandbits(48)) for row in range(ROWS))
UNPARSABLE = b'a;b\r\n"never closed\n1,2,3'


def from_hadoop_snappy(data):
    stream, plain = io.BytesIO(data), b""
    while head := stream.read(8):
        plain += bytes(cramjam.snappy.decompress_raw(stream.read(struct.unpack(">II", head)[1])))
    return plain


def to_hadoop_snappy(data):
    pieces = [bytes(cramjam.snappy.compress_raw(data[at : at + 200_000])) for at in range(0, len(data), 200_000)]
    return struct.pack(">I", len(data)) + b"".join(struct.pack(">I", len(piece)) + piece for piece in pieces)


def with_arrow(codec):
    return lambda data: pa.compress(data, codec, asbytes=True), lambda data: pa.input_stream(
        pa.py_buffer(data), codec
    ).read()


CODECS = {
    "gz": (gzip.compress, lambda data: zlib.decompress(data, 31)),  # This reads only a first member.
    "deflate": (zlib.compress, zlib.decompress),
    "bz2": (lambda data: bz2.compress(data, 1), bz2.decompress),
    "snappy": (to_hadoop_snappy, from_hadoop_snappy),
    "zst": with_arrow("zstd"),
    "lz4": with_arrow("lz4"),
}
NAMES = {"gz": "gzip", "bz2": "bzip2", "zst": "zstd"}


@pytest.mark.parametrize("level", ["fastest", "optimal"])
@pytest.mark.parametrize("extension", CODECS)
def test_a_table_is_read_and_written_in_every_codec(towline, tmp_path, extension, level):
    pack, unpack = CODECS[extension]
    (tmp_path / f"in.csv.{extension}").write_bytes(pack(TEXT))
    assert towline.copy(f"in.csv.{extension}", "t.parquet")["rows_written"] == ROWS
    towline.copy("t.parquet", f"out.csv.{extension}", "--compression", f"{NAMES.get(extension, extension)}:{level}")
    assert unpack((tmp_path / f"out.csv.{extension}").read_bytes()) == TEXT


@pytest.mark.parametrize("data", [UNPARSABLE, b"", _random.randbytes(3 << 20), bytes(5 << 20)], ids=len)
@pytest.mark.parametrize("extension", CODECS)
def test_another_codec_alone_keeps_the_bytes(towline, tmp_path, extension, data):
    (tmp_path / "in.csv").write_bytes(data)
    towline.copy("in.csv", f"packed.csv.{extension}")
    assert CODECS[extension][1]((tmp_path / f"packed.csv.{extension}").read_bytes()) == data
    towline.copy(f"packed.csv.{extension}", "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == data


@pytest.mark.parametrize("extension", CODECS)
def test_a_file_that_is_cut_short_is_refused(towline, tmp_path, extension):
    packed = CODECS[extension][0](TEXT)
    for size in (len(packed) // 2, len(packed) - 3):
        (tmp_path / f"in.csv.{extension}").write_bytes(packed[:size])
        assert "truncated" in towline.refuse(f"in.csv.{extension}", "out.csv")
        assert not (tmp_path / "out.csv").exists()


def test_bzip2_streams_follow_each_other_and_damage_is_seen(towline, tmp_path):
    packed = bz2.compress(TEXT, 1) + bz2.compress(b"") + bz2.compress(TEXT[8:], 9)
    (tmp_path / "in.csv.bz2").write_bytes(packed)
    towline.copy("in.csv.bz2", "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == TEXT + TEXT[8:]
    for at in (5, 200_000, len(packed) - 2):
        (tmp_path / "in.csv.bz2").write_bytes(packed[:at] + bytes([packed[at] ^ 0x10]) + packed[at + 1 :])
        assert "damaged" in towline.refuse("in.csv.bz2", "bad.csv")


def test_deflate_without_a_header_is_read(towline, tmp_path):
    (tmp_path / "in.csv.deflate").write_bytes(zlib.compress(TEXT, wbits=-15))
    assert towline.run("copy", "in.csv.deflate", "-").stdout == TEXT


def test_a_table_goes_into_a_zip_file_and_back(towline, tmp_path):
    towline.copy("-", "out.csv.zip", stdin=TEXT)
    with zipfile.ZipFile(tmp_path / "out.csv.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"out.csv": TEXT}
    assert towline.run("copy", "out.csv.zip", "-").stdout == TEXT
    assert "appended" in towline.refuse("-", "out.csv.zip", "--mode", "append", stdin=TEXT, status=2)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.bin"])
def test_one_file_to_its_own_format_is_not_decoded(towline, tmp_path, name):
    (tmp_path / name).write_bytes(UNPARSABLE)
    (tmp_path / "d").mkdir()
    (tmp_path / "d/neighbour").write_bytes(b"n")
    assert towline.copy(name, f"d/b-{name}")["files_written"] == 1
    assert "--mode" in towline.refuse(name, f"d/b-{name}")
    towline.copy(name, f"d/b-{name}", "--mode", "replace")
    assert LocalFolder(tmp_path / "d").files() == {f"b-{name}": UNPARSABLE, "neighbour": b"n"}
    assert "source" in towline.refuse(name, name, "--mode", "replace")


def test_a_tree_changes_its_codec_file_by_file(towline, tmp_path):
    source = LocalFolder(tmp_path / "in")
    source.fill({"a.csv.bz2": bz2.compress(UNPARSABLE), "d/b.log": b"b", "d/c.gz": gzip.compress(b"c")})
    towline.copy("in/", "out/", "--compression", "gzip")
    plain = {"a.csv": UNPARSABLE, "d/b.log": b"b", "d/c": b"c"}
    packed = LocalFolder(tmp_path / "out").files()
    assert {name.removesuffix(".gz"): gzip.decompress(data) for name, data in packed.items()} == plain
    towline.copy("out/", "back/", "--compression", "none")
    assert LocalFolder(tmp_path / "back").files() == plain

    source.write("a.csv", b"another")
    assert "two of" in towline.refuse("in/", "out/", "--compression", "gzip", "--mode", "sync")


def test_parquet_gets_other_pages_and_no_wrapper(towline, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"a": [1]}), tmp_path / "in/p.parquet")
    towline.copy("in/", "out/", "--compression", "zstd")
    [part] = (tmp_path / "out").iterdir()
    assert pq.read_metadata(part).row_group(0).column(0).compression == "ZSTD"


def test_another_encoding_alone_keeps_the_characters(towline, tmp_path):
    text = 'é€;"never closed\r\n' * 100_000
    LocalFolder(tmp_path / "in").write("a.csv.gz", gzip.compress(text.encode("cp1252")))
    towline.copy("in/", "out/", "--from-encoding", "windows-1252", "--encoding", "utf-16")
    assert gzip.decompress((tmp_path / "out/a.csv.gz").read_bytes()).decode("utf-16") == text
    towline.copy("out/a.csv.gz", "a.csv", "--encoding", "utf-8")
    assert (tmp_path / "a.csv").read_bytes() == text.encode()
    assert "€" in towline.refuse("a.csv", "b.csv", "--encoding", "latin1")
    assert "--from-encoding" in towline.refuse("in/", "c/", "--encoding", "utf-16")


def test_zeros_after_a_gzip_member_are_padding(towline, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"n\n1\n") + bytes(300_000) + gzip.compress(b"2\n") + bytes(9))
    towline.copy("a.csv.gz", "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == b"n\n1\n2\n"


def test_a_name_that_is_only_an_extension_does_not_become_a_folder(towline, local, s3):
    local.write("d/.gz", gzip.compress(b"1"))
    assert "no name" in towline.refuse(local.url(), s3.url(), "--compression", "none", "--move")
    assert local.names() == ["d/.gz"]


def test_parquet_anywhere_in_a_folder_is_never_compressed_as_a_whole(towline, local):
    local.fill({f"{number}.csv": b"n\n1\n" for number in range(3000)})
    local.write("a/b/c/d/e/late.parquet", b"PAR1")
    assert "different formats" in towline.refuse(local.url(), "out/", "--compression", "zstd", status=2)

"""What is particular to SFTP. The rest is in test_stores.py."""

import base64
import hashlib
import json

import pytest
from support.stores import LocalFolder


def test_an_unknown_or_changed_host_key_is_refused(towline, sftp):
    sftp.write("a", b"1")
    sftp.known_hosts.write_text("")
    assert "is not in" in towline.refuse(sftp.url(), "out/")
    sftp.known_hosts.write_text(sftp.server.known_host("other"))
    assert "was changed" in towline.refuse(sftp.url(), "out/")
    assert not (towline.folder / "out").exists()


def test_any_of_the_servers_keys_may_be_the_known_one(towline, sftp):
    sftp.write("a", b"1")
    sftp.known_hosts.write_text("@cert-authority *.invalid nonsense\n" + sftp.server.known_host("host_ecdsa"))
    towline.copy(sftp.url(), "out/")
    assert (towline.folder / "out/a").read_bytes() == b"1"


def test_a_connection_gives_its_own_keys(towline, sftp):
    sftp.write("a", b"1")
    sftp.known_hosts.unlink()
    key = base64.b64decode(sftp.server.known_host().split()[2])
    fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")
    settings = {"url": sftp.url(), "key_file": towline.env.pop("TOWLINE_SSH_KEY")}
    connections = {"right": settings | {"host_key": fingerprint}, "wrong": settings | {"host_key": "SHA256:x"}}
    (towline.folder / "c.yaml").write_text(json.dumps(connections))
    assert fingerprint in towline.refuse("@wrong/", "out/", "--connections", "c.yaml")
    towline.copy("@right/", "out/", "--connections", "c.yaml")
    assert LocalFolder(towline.folder / "out").files() == {"a": b"1"}


def test_a_link_to_a_folder_is_not_passed_over_in_silence(towline, sftp):
    sftp.write("d/a", b"1")
    (sftp.path / "d/loop").symlink_to("..")
    assert "loop" in towline.refuse(sftp.url(), "out/")
    towline.copy(sftp.url(), "out/", "--exclude", "loop")
    assert LocalFolder(towline.folder / "out").files() == {"d/a": b"1"}


@pytest.mark.parametrize("mode", ["append", "sync", "replace"])
def test_nothing_is_written_through_a_link_in_the_target(towline, sftp, local, mode):
    local.write("d/link/deep/new", b"1")
    sftp.fill({"out/d/old": b"2", "elsewhere/other": b"3"})
    (sftp.path / "out/d/link").symlink_to("../../elsewhere")
    assert "d/link is a link" in towline.refuse(local.url(), sftp.url("out/"), "--mode", mode)
    assert [path.name for path in (sftp.path / "elsewhere").iterdir()] == ["other"]


@pytest.mark.parametrize(("name", "mode"), [("", "sync"), ("", "replace"), ("a", "sync"), ("a", "replace")])
@pytest.mark.parametrize("alias", ["home", "mount"])
def test_a_move_onto_itself_under_another_name_is_refused(towline, sftp, name, mode, alias):
    files = {"d/a": b"1", "d/sub/b": b"2"}
    sftp.fill(files)
    folder = sftp.url("d/").replace(str(sftp.server.path), "/~") if alias == "home" else f"{sftp.path}/d/"
    target = folder + (name if mode == "replace" else "")
    assert "under another name" in towline.refuse(sftp.url("d/" + name), target, "--mode", mode, "--move")
    assert sftp.files() == files


def test_a_move_over_other_files_of_the_same_names_goes_ahead(towline, sftp):
    sftp.fill({"in/a": b"new", "out/a": b"older"})
    towline.copy(sftp.url("in/"), sftp.url("out/"), "--mode", "sync", "--move")
    assert sftp.files() == {"out/a": b"new"}


@pytest.mark.parametrize("target", ["/d/", "d/./"])
def test_idle_steps_do_not_hide_that_the_target_holds_the_source(towline, sftp, target):
    sftp.write("d/sub/a", b"1")
    assert "holds the source" in towline.refuse(sftp.url("d/sub/"), sftp.url(target), "--mode", "replace")
    assert sftp.files() == {"d/sub/a": b"1"}


def test_a_target_that_holds_the_source_under_another_name_is_not_emptied(towline, sftp):
    sftp.write("in/a", b"1")
    at_home = sftp.url().replace(str(sftp.server.path), "/~")
    for source in (sftp.url("in/"), sftp.path / "in"):
        for mode in (["replace"], ["sync", "--delete"]):
            assert "holds the source" in towline.refuse(source, at_home, "--mode", *mode)
    assert sftp.files() == {"in/a": b"1"}

"""What is particular to SFTP. The rest is in test_stores.py."""

import base64
import hashlib
import json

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

"""A throwaway OpenSSH server for SFTP on a free loopback port."""

import os
import pwd
import socket
import uuid

from support.postgres import ENVIRONMENTS, Workspace, free_port, wait_until
from support.stores import LocalFolder

PROGRAMS = ENVIRONMENTS / "servers/bin"


class SshServer:
    def __enter__(self):
        self.port = free_port()
        self.user = "tester"
        self._workspace = Workspace(PROGRAMS / "sshd")
        self.path = self._workspace.path
        for name, kind in [("host", "ed25519"), ("host_ecdsa", "ecdsa"), ("id", "ed25519"), ("other", "ed25519")]:
            self._workspace.run([PROGRAMS / "ssh-keygen", "-q", "-t", kind, "-N", "", "-f", name])
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {self.path / name}" for name in ("host", "host_ecdsa")),
            f"AuthorizedKeysFile {self.path}/id.pub",
            *["PidFile none", "StrictModes no", "PasswordAuthentication no", "PerSourcePenalties no"],
            *["Subsystem sftp internal-sftp", "ForceCommand internal-sftp"],
        ]
        config = self._workspace.write("config", "\n".join(settings) + "\n")
        # The server's own account may be locked, so it is shown a made-up one with the same numbers.
        uid, gid = pwd.getpwnam("nobody")[2:4] if os.geteuid() == 0 else (os.geteuid(), os.getegid())
        self._process = self._workspace.start(
            [PROGRAMS / "sshd", "-D", "-e", "-f", config],
            LD_PRELOAD=str(PROGRAMS.parent / "lib/libnss_wrapper.so"),
            NSS_WRAPPER_PASSWD=str(
                self._workspace.write("passwd", f"{self.user}:*:{uid}:{gid}::{self.path}:/bin/sh\n")
            ),
            NSS_WRAPPER_GROUP=str(self._workspace.write("group", f"{self.user}:x:{gid}:\n")),
        )
        wait_until(self._is_ready, "sshd")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._workspace.remove()

    def known_host(self, key="host"):
        return f"[127.0.0.1]:{self.port} {(self.path / f'{key}.pub').read_text()}"

    def _is_ready(self):
        assert self._process.poll() is None, self._workspace.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class SftpFolder(LocalFolder):
    """The server's files are on this machine, so they are filled and read directly."""

    def __init__(self, server, towline):
        super().__init__(server.path / uuid.uuid4().hex[:12])
        self.server, self.env = server, towline.env
        self.known_hosts = towline.folder / ".known_hosts"
        self.known_hosts.write_text(server.known_host())
        self.env.update(TOWLINE_SSH_KEY=str(server.path / "id"), TOWLINE_SSH_KNOWN_HOSTS=str(self.known_hosts))
        self.path.chmod(0o777)

    def url(self, name=""):
        return f"sftp://{self.server.user}@127.0.0.1:{self.server.port}{self.path}/{name}"

    def write(self, name, data):
        super().write(name, data)
        for folder in (self.path / name).parents:
            if folder.is_relative_to(self.path) and folder.stat().st_uid == os.geteuid():
                folder.chmod(0o777)

    def spoil_credentials(self):
        self.env.update(TOWLINE_SSH_KEY=str(self.server.path / "other"), TOWLINE_SSH_PASSWORD="not-the-secret-7c1d")
        return "not-the-secret-7c1d"

"""The keys that known_hosts files hold for one host. asyncssh cannot tell a changed key from a new one."""

import base64
import hmac
import os
from collections.abc import Sequence

import asyncssh

from tui_bench.hosts.ssh.wire import UnsupportedError


class KnownKeys:
    def __init__(self, files: Sequence[str], host: str, port: int) -> None:
        self.entry = host if port == 22 else f"[{host}]:{port}"
        self.file = files[0]  # where it is known, or else is to be added
        self.trusted: list[asyncssh.SSHKey] = []
        self.authorities: list[asyncssh.SSHKey] = []
        self.revoked: list[asyncssh.SSHKey] = []
        self.on_usual_port: list[asyncssh.SSHKey] = []  # OpenSSH takes these too, but another is no change
        for file in filter(os.path.exists, files):
            try:
                known = asyncssh.read_known_hosts(file)
            except (OSError, ValueError) as error:
                raise UnsupportedError(f"it cannot read {file}: {error}") from error
            trusted, authorities, revoked, *_ = known.match(self.entry, "", None)
            usual = known.match(host, "", None)
            self.file = file if trusted and not self.trusted else self.file
            self.trusted += trusted
            self.authorities += (*authorities, *usual[1])
            self.revoked += (*revoked, *usual[2])
            self.on_usual_port += usual[0]

    def add(self, key: asyncssh.SSHKey, hashed: bool) -> None:
        name = self.entry
        if hashed:
            salt = os.urandom(20)
            parts = (salt, hmac.digest(salt, name.encode(), "sha1"))
            name = "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
        os.makedirs(os.path.dirname(self.file) or ".", 0o700, exist_ok=True)
        with open(self.file, "a+b") as file:
            file.seek(max(0, file.tell() - 1))
            unfinished_line = file.read() not in (b"", b"\n")
            file.write(b"\n" * unfinished_line + name.encode() + b" " + key.export_public_key())

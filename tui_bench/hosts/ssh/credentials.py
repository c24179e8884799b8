"""What asyncssh asks during a login: whether the host's key is right, then for keys and secrets."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import asyncssh

from tui_bench.core.errors import HostError
from tui_bench.hosts.ssh import advice
from tui_bench.hosts.ssh.config import SshConfig
from tui_bench.hosts.ssh.known_hosts import KnownKeys
from tui_bench.hosts.ssh.wire import UnsupportedError, Wire

_TRIES = 3
_USUAL_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
_USER_FILES = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2")
_GLOBAL_FILES = ("/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")


class Credentials(asyncssh.SSHClient):
    def __init__(self, wire: Wire, config: SshConfig, options: asyncssh.SSHClientConnectionOptions) -> None:
        def paths(option: str, usual: Sequence[str]) -> list[str]:
            listed: Any = options.config.get(option) or usual
            return [os.path.expanduser(path) for path in listed]

        files = [*paths("UserKnownHostsFile", _USER_FILES), *paths("GlobalKnownHostsFile", _GLOBAL_FILES)]
        if any("%" in file or "${" in file for file in files):
            raise UnsupportedError("it does not expand tokens in UserKnownHostsFile")
        alias = options.host_key_alias
        self.known = KnownKeys(files, alias or options.host.lower(), 22 if alias else options.port)
        self._wire = wire
        self._config = config
        self._login = f"{options.username}@{config.host}"
        self._may_ask = config.access.prompter.can_ask() and config.get("batchmode") != "yes"
        self._key_files = paths("IdentityFile", _USUAL_KEYS)
        self._passwords = self._challenges = _TRIES
        self._problem: HostError | None = None

    def refusal(self, error: asyncssh.Error) -> HostError:
        if self._problem:
            return self._problem
        if isinstance(error, asyncssh.PermissionDenied):
            return advice.refused(self._config.destination, self._config.access.prompter.can_ask())
        return HostError(f"the host key of {self._config.host} was refused: {error}.")

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        """Called for a key that is not among the trusted ones."""
        name, known = self._config.host, self.known
        fingerprint = f"{key.get_algorithm()} {key.get_fingerprint()}"
        question = f"The host key of {name} is not known. Its fingerprint is {fingerprint}.\nTrust it?"
        is_strict = self._config.get("stricthostkeychecking") == "true"
        if known.trusted:
            self._problem = advice.changed_key(name, known.entry, known.file)
        elif key in known.on_usual_port:
            return True
        elif is_strict or not self._may_ask or self._wire.ask(question, is_secret=False) != "yes":
            self._problem = advice.unknown_key(self._config.destination, fingerprint)
        else:
            try:
                known.add(key, hashed=self._config.get("hashknownhosts") == "yes")
            except OSError as error:
                self._problem = HostError(f"cannot add the key of {name} to {known.file}: {error.strerror}.")
        return self._problem is None

    def public_key_auth_requested(self) -> Sequence[asyncssh.SSHKeyPair] | None:
        """Called once the SSH agent's keys and those with no passphrase have been refused."""
        while self._may_ask and self._key_files:
            path = self._key_files.pop(0)
            try:
                asyncssh.read_private_key(path)
            except OSError:
                continue
            except asyncssh.KeyImportError as error:
                if "passphrase" in str(error).lower() and (keys := self._unlock(path)):
                    return keys
        return None

    def password_auth_requested(self) -> str | None:
        self._passwords -= 1
        can_try = self._may_ask and self._passwords >= 0
        return self._wire.ask(f"{self._login}'s password: ", is_secret=True) if can_try else None

    def kbdint_auth_requested(self) -> str | None:
        self._challenges -= 1
        return "" if self._may_ask and self._challenges >= 0 else None

    def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        answers = []
        for prompt, _ in prompts:
            lines = filter(None, (name, instructions, f"({self._login}) {prompt}"))
            if (answer := self._wire.ask("\n".join(lines), is_secret=True)) is None:
                return None
            answers.append(answer)
            name = instructions = ""
        return answers

    def _unlock(self, path: str) -> Sequence[asyncssh.SSHKeyPair]:
        for _ in range(_TRIES):
            passphrase = self._wire.ask(f"Enter passphrase for key '{path}': ", is_secret=True)
            if not passphrase:
                break
            with contextlib.suppress(asyncssh.KeyEncryptionError, asyncssh.KeyImportError):
                return asyncssh.load_keypairs(path, passphrase)
        return ()

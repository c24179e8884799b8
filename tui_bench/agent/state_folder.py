"""Where one machine's agent keeps its files, and how to find its socket."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Mapping

from tui_bench.agent.errors import HostError
from tui_bench.agent.machine import machine_folder, read_text


def state_home(env: Mapping[str, str]) -> str:
    xdg = env.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.abspath(os.path.expanduser(env.get("TUI_BENCH_HOME") or os.path.join(xdg, "tui-bench")))


class StateFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.store = os.path.join(path, "store.sqlite")
        self.logs = os.path.join(path, "logs")
        self.keepers = os.path.join(path, "keepers")
        self.code = os.path.join(path, "code")
        self.lock = os.path.join(path, "agent.lock")
        self.agent_log = os.path.join(path, "agent.log")
        # Holds the socket's path. The socket itself needs a short path on a local disk.
        self.address = os.path.join(path, "address")

    @classmethod
    def create(cls, home: str) -> StateFolder:
        """This machine's folder under `home`, private to the user because it holds job environments."""
        folder = cls(os.path.join(home, machine_folder()))
        try:
            os.makedirs(home, mode=0o700, exist_ok=True)
            os.makedirs(folder.path, mode=0o700, exist_ok=True)
            found = os.stat(folder.path)
            if found.st_uid != os.geteuid():
                raise PermissionError(0, "it belongs to another user")
            if stat.S_IMODE(found.st_mode) != 0o700:
                os.chmod(folder.path, 0o700)
        except OSError as error:
            raise HostError(
                f"cannot use the state folder {folder.path}: {error.strerror}. "
                "Set TUI_BENCH_HOME to a folder of your own."
            ) from error
        return folder

    def socket_path(self) -> str | None:
        """The last agent's socket, unless it is gone or another user has taken its name since."""
        path = read_text(self.address)
        try:
            owner = os.lstat(os.path.dirname(path))
        except OSError:
            return None
        return path if stat.S_ISDIR(owner.st_mode) and owner.st_uid == os.geteuid() else None

    def connect(self) -> socket.socket | None:
        """A stream to the running agent, if there is one."""
        path = self.socket_path()
        if path is None:
            return None
        stream = socket.socket(socket.AF_UNIX)
        try:
            stream.connect(path)
        except OSError:
            stream.close()
            return None
        return stream

"""What planning may ask about the host. The caller answers, so planning starts no process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class HostInfo(NamedTuple):
    home: str
    env: Mapping[str, str]
    python: str  # the interpreter that the host's agent runs on


class ProbeResult(NamedTuple):
    exit_code: int  # 124 when it ran out of time
    stdout: str
    stderr: str


class HostFacts(Protocol):
    """Each call may be a round trip, so planning asks only for what a template reads, and once."""

    @property
    def name(self) -> str: ...

    def info(self) -> HostInfo: ...

    def gpus(self) -> int:
        """How many its jobs may use."""

    def default_workdir(self) -> str:
        """Absolute; a relative `workdir` starts here."""

    def glob(self, pattern: str, cwd: str) -> list[str]: ...

    def which(self, name: str, cwd: str) -> str:
        """The executable's path, or the empty string."""

    def probe(self, command: str, cwd: str, env: Mapping[str, str]) -> ProbeResult: ...

    def place(self, folder: Path, files: Sequence[str]) -> str:
        """Make these files of a profile's folder available on the host, and say which folder holds them."""

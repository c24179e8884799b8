"""A real file system, small enough to fill."""

import contextlib
import subprocess

import pytest


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        with contextlib.suppress(OSError), open(self.path / "filler", "ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass

    def free(self):
        (self.path / "filler").unlink()


@pytest.fixture
def disk(tmp_path):
    path = tmp_path / "disk"
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a file system cannot be mounted here")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)

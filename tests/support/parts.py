"""Real parts that a test needs. A missing one skips the test, except in CI, where it fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RECORDINGS = ROOT / "tests/recordings"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; .ci/run should have installed it")
    pytest.skip(f"{what} is not installed")


def need(program):
    return shutil.which(program) or missing(program)


def shared(path):
    """Other people's recordings and scripts may not be in the checkout, so their absence always skips."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is absent")
    return found


def old_python():
    """A real Python 3.8. A version manager's shim may be on the PATH with nothing behind it."""
    found = os.environ.get("TEST_PYTHON38") or need("python3.8")
    return (
        found if subprocess.run([found, "-V"], capture_output=True).returncode == 0 else missing("Python 3.8")
    )

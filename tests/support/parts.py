"""Real parts that a test needs. A missing one skips the test, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; .ci/run should have installed it")
    pytest.skip(f"{what} is not installed")


def need(program):
    return shutil.which(program) or missing(program)


def shared(path):
    """Recorded outputs are kept beside the checkout, not in it, so their absence always skips."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is absent")
    return found

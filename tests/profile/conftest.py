import glob
import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from tui_bench.profile import Choices, ProfileError, build_plan, load_profile
from tui_bench.profile.planning.facts import HostInfo, ProbeResult


class ThisMachine:
    """Answers the planner from a scratch folder, with a real bash, and notes what it was asked."""

    name = "local"

    def __init__(self, folder):
        self.folder = folder
        self.asked = []

    def info(self):
        self.asked.append("info")
        return HostInfo("/home/ada", {"ON_HOST": "yes"}, sys.executable)

    def gpus(self):
        return 0

    def default_workdir(self):
        return str(self.folder)

    def glob(self, pattern, cwd):
        self.asked.append(f"glob {pattern}")
        return glob.glob(pattern, root_dir=cwd)

    def which(self, name, cwd):
        return shutil.which(name) or ""

    def probe(self, command, cwd, env):
        self.asked.append(command)
        done = subprocess.run(
            ["bash", "-c", command], cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True
        )
        return ProbeResult(done.returncode, done.stdout, done.stderr)

    def place(self, folder, files):
        self.asked.append(("place", folder, list(files)))
        return str(folder)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.host = ThisMachine(folder)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def planned(self, text, environ=None, **choices):
        profile = load_profile(self.write("p.toml", text))
        return build_plan(profile, Choices(**choices), self.host, environ or {})

    def plan(self, text, **choices):
        return self.planned(text, **choices).plan

    def jobs(self, text, **choices):
        return {job.id: job for job in self.plan(text, **choices).jobs}

    def commands(self, text, **choices):
        return [job.command for job in self.plan(text, **choices).jobs]

    def error(self, text, **choices):
        with pytest.raises(ProfileError) as caught:
            self.plan(text, **choices)
        return caught.value


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(tmp_path)

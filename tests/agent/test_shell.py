"""A command that is started without bash must do what bash would have done."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tui_bench.agent.shell import without_shell

ENV = {"PATH": os.defpath, "HOME": "/home/x"}
PIECES = [*"ab-=.,:/%+@~*?$#!{}[]\\\"'; \t\né", "''", "' '", "\\\n", " \\\n ", "-n", "--help", "=~"]


@settings(max_examples=400)
@given(st.sampled_from(["echo", "/usr/bin/printf '<%s>'"]), st.lists(st.sampled_from(PIECES), max_size=6))
def test_it_prints_what_bash_prints(program, pieces):
    command = f"{program} {''.join(pieces)}"
    launch = without_shell(command, "/", ENV)
    if launch:
        direct = subprocess.run(launch.arguments, executable=launch.program, env=ENV, capture_output=True)
        assert direct.stdout == subprocess.run(["bash", "-c", command], env=ENV, capture_output=True).stdout


def test_plain_words_and_a_redirection_need_no_shell():
    launch = without_shell("\nsort -n \\\n  'a b' --key=1,2 > 'out/x y'\n", "/", ENV)
    assert (launch.arguments, launch.stdout) == (["sort", "-n", "a b", "--key=1,2"], "out/x y")


@pytest.mark.parametrize(
    ("command", "env"),
    [
        ("time ls", {}),
        ("X=1 ls", {}),
        ("ls 2> x", {}),
        ("ls >> x", {}),
        ("ls\nls", {}),
        ("no-such-program", {}),
        ("ls", {"BASH_FUNC_ls%%": "() { :; }"}),
        ("ls", {"BASH_ENV": "/etc/modules.sh"}),
    ],
)
def test_anything_else_goes_to_bash(command, env):
    assert without_shell(command, "/", {**ENV, **env}) is None

"""The same command again skips planning, but only while nothing that planning reads has changed."""

import pytest

MANY = """
    vars.word = "a"
    matrix.n = "{{ range(50) }}"
    steps.job = { run = "echo {{ word }} {{ n }} > out/{{ n }}", outputs = ["out/{{ n }}"] }
"""
TRACED = {"PYTHONPROFILEIMPORTTIME": "1"}


def planned(bench, **env):
    """Runs p.toml, and says whether the planner was loaded."""
    return "tui_bench.profile.planning.jobs" in bench("--profile", "p", env=TRACED | env).stderr


def test_an_unchanged_run_is_stored_as_kept_without_planning(local):
    local.profile(MANY)
    assert [planned(local, UNREAD=word) for word in "abc"] == [True, False, False]
    runs = local.json("status")["runs"]
    assert [{job["state"] for job in run["jobs"]} for run in runs] == [{"done"}, {"kept"}, {"kept"}]
    assert len(runs[-1]["jobs"]) == 50
    local("retry", "job[n=7]")
    local("wait")
    assert local.jobs()["job[n=7]"]["state"] == "done"


def test_it_ends_in_two_lines_unless_there_is_more_to_show(local):
    local.profile(MANY)
    local("--profile", "p")
    assert local("--profile", "p").stdout.splitlines()[0] == "50 kept"
    assert list(local.states().values()) == ["kept"] * 50

    local.profile(MANY.replace("outputs =", "metrics.size.expr = '7', outputs ="))
    assert [planned(local) for _ in range(2)] == [True, False]
    shown = local("--profile", "p", env=TRACED).stdout
    assert "size" in shown
    assert shown.count("nothing changed") == 40


@pytest.mark.parametrize(
    ("word", "before", "after"),
    [
        ("vars.word = \"{{ load('w.json')[0] }}\"", {"w.json": '["a"]'}, {"w.json": '["b"]'}),
        ("vars.word = \"{{ glob('w/*') | last | name }}\"", {"w/a": ""}, {"w/b": ""}),
        ('probes.word = "cat w"', {"w": "a"}, {"w": "b"}),
        ('extends = "base"', {"base.toml": "vars.word = 'a'"}, {"base.toml": "vars.word = 'b'"}),
        ("vars.word = 'a'", {}, {"../config/tui-bench/config.toml": "hosts.local.vars.word = 'b'"}),
        ("vars.word = 'a'", {}, {"p.toml": MANY.replace('"a"', '"b"')}),
    ],
    ids=["load", "glob", "probe", "extends", "config", "profile"],
)
def test_a_changed_file_is_noticed(local, word, before, after):
    local.profile(MANY.replace('vars.word = "a"', word).replace("50", "2"))
    for files, expected in ((before, "a 1"), (after, "b 1")):
        for name, text in files.items():
            local.write(name, text)
        local("--profile", "p")
        assert local.lines("out/1") == [expected]


def test_changed_flags_variables_outputs_and_files_are_noticed(local):
    local.profile(MANY.replace('"a"', '"{{ env.WORD }}"').replace("50", "2"))
    for flags, word, expected in (((), "a", "a 1"), ((), "b", "b 1"), (("--set", "word=c"), "b", "c 1")):
        local("--profile", "p", *flags, env={"WORD": word})
        assert local.lines("out/1") == [expected]
    local.write("out/1", "edited")
    local("--profile", "p", "--set", "word=c", env={"WORD": "b"})
    assert local.lines("out/1") == ["c 1"]

    local.profile(f"files = ['tool']\n{MANY}".replace("50", "2"))
    for content in ("one", "two"):
        local.write("tool", content)
        assert set(local.states().values()) == {"done"}


def test_a_variable_that_only_the_configuration_reads_is_noticed(local):
    local.profile(MANY)
    local.write("../config/tui-bench/config.toml", "hosts.local.setup = '{{ env.SETUP }}'")
    assert [planned(local) for _ in range(2)] == [True, True]


def test_a_requirement_is_checked_every_time(local):
    local.profile(f"require = [{{ path = 'tool' }}]\n{MANY}")
    tool = local.write("tool", "")
    local("--profile", "p")
    tool.unlink()
    assert "tool does not exist" in local("--profile", "p", code=2).stderr

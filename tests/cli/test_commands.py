"""The commands that need no queue, and what the command line does with bad input."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.bench import TUI_BENCH
from tests.support.parts import need
from tui_bench import __version__


def test_version(local):
    assert local("--version").stdout == f"tui-bench {__version__}\n"


def test_every_command_has_help(local):
    listing = local("--help").stdout.partition("Commands:\n")[2]
    names = [line.split()[0] for line in listing.splitlines() if line[2] != " "]
    assert {"plan", "status", "report", "compare", "bisect", "pull", "gpus", "doctor", "gc"} <= set(names)
    from tui_bench.cli.main import command_line

    for name in names:
        assert command_line.get_command(None, name).help


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["stauts"], "Did you mean 'status'?"),
        (["quickstart"], "tui-bench --profile quickstart"),
        (["--profile", "quickstrat"], "Did you mean 'quickstart'?"),
        (["--profile", "quickstart", "--jbos", "2"], "--jobs"),
        (["--profile", "quickstart", "--set", "levle=1"], "Did you mean 'level'?"),
        (["--profile", "quickstart", "--force", "--keep-existing"], "Give one of them"),
        (["cancel"], "--all"),
        (["logs"], "nothing has been queued"),
        (["report", "--profile", "quickstart"], "Run it first"),
        (["parse", "json", "absent.json"], "absent.json"),
        (["init", "lama-cpu"], "Did you mean 'llama-cpu'?"),
    ],
)
def test_bad_usage_exits_2_with_a_way_out(local, args, words):
    assert words in local(*args, code=2).stderr


def test_a_wrong_profile_lists_every_problem_and_runs_nothing(local):
    local.profile("[steps.a]\nrun = 'touch ran'\ntimout = 3\n[steps.b]\nrun = '{{ nope }}'\nneeds = 'aa'")
    error = local("--profile", "p", code=2).stderr
    for words in ("p.toml:3", "timeout", "p.toml:5", "nope", "p.toml:6"):
        assert words in error
    assert not (local.work / "ran").exists()


def test_init_writes_a_profile_that_runs_and_overwrites_nothing(local):
    local("init")
    local("--profile", "sweep")
    assert len(local.json("report")["jobs"]) == 4
    local.write("profiles/sweep.toml", "# mine")
    assert "exists" in local("init", code=2).stderr
    assert local.read("profiles/sweep.toml") == "# mine"


def test_init_copies_a_shipped_profile_with_its_scripts(local):
    local("init", "quickstart")
    assert local.json("profiles")["profiles"][0]["shipped"] is False
    command = local.json("plan", "--profile", "quickstart")["jobs"][0]["command"]
    assert "s work/profiles/scripts/" in command


def test_plan_can_show_every_command_of_a_job(local):
    local.profile("""
        services.db = { run = "serve", ready = { log = "up" } }
        steps.job = { run = "ask", service = "db", finally = "tidy" }
    """)
    shown = local("plan", "--profile", "p", "-v").stdout.splitlines()[1:4]
    assert [line.strip() for line in shown] == ["service db: serve", "ask", "finally: tidy"]


def test_add_takes_a_folder_in_the_home(local):
    local.write("inner/marker", "here")
    local("add", "--workdir", "~/inner", "--", "cat", "marker", env={"HOME": str(local.work)})
    assert local("logs", "--follow").stdout == "here"


def test_another_projects_profile_of_the_same_name_lends_no_results(local):
    local.profile("steps.job.run = 'true'")
    local.run()
    other = local.profile("steps.job.run = 'true'", name="other/p").parent
    assert "Run it first" in local("report", "--profile", "p", cwd=other, code=2).stderr


def test_parse_exits_1_for_a_cut_off_result(local):
    local.write("whole.json", '{"latency_ms": 12.5}')
    local.write("cut.json", '{"latency_ms": 12')
    assert local.json("parse", "json", "whole.json")["metrics"][0]["value"] == 12.5
    assert "cut.json holds no complete json result" in local("parse", "json", "cut.json", code=1).stderr


def test_listing_and_completing_run_no_probe(local):
    local.profile(
        "[probes]\nv = 'touch probed'\n[vars]\nsize = 1\n[steps.build]\nrun = ': {{ v }} {{ size }}'"
    )
    local("profiles")

    def complete(line):
        words = f"tui-bench {line}".split(" ")
        script = f"""eval "$(tui-bench completion bash)"; COMP_WORDS=("$@"); COMP_CWORD={len(words) - 1}
            _tui_bench_completion tui-bench; printf '%s\\n' "${{COMPREPLY[@]}}" """
        env = {**local.env, "PATH": f"{TUI_BENCH.rpartition('/')[0]}:{local.env['PATH']}"}
        return subprocess.check_output(
            ["bash", "-c", script, "-", *words], cwd=local.work, env=env, text=True
        ).split()

    assert complete("sta") == ["status"]
    assert complete("--pro") == ["--profile"]
    assert complete("--profile quick") == ["quickstart"]
    assert complete("--profile p bu") == ["build"]
    assert complete("plan --profile p --set si") == ["size="]
    assert not (local.work / "probed").exists()


def test_a_reader_that_leaves_does_not_stop_the_run(local):
    local.profile("[steps.job]\nrun = 'seq 200000; sleep 0.5; seq 200000; touch finished'")
    client = local.start("--profile", "p")
    client.stdout.close()
    assert (client.wait(), client.stderr.read()) == (141, "")
    client.stderr.close()
    local("wait")
    assert (local.work / "finished").exists()


def test_file_names_that_are_not_utf8(local):
    (local.work / "caf\udce9.txt").write_text("x")
    local("add", "--", "cat", "caf\udce9.txt")
    local("wait")
    assert local("logs").stdout == "x"
    assert "caf\udce9" in local.jobs()["add"]["command"]


def test_the_queue_commands_load_nothing_heavy(local):
    script = (
        "import atexit, sys, json; atexit.register(lambda: print(json.dumps(list(sys.modules))));"
        "from tui_bench.cli.main import main; main()"
    )
    out = subprocess.check_output([sys.executable, "-c", script, "status"], env=local.env, text=True)
    loaded = set(json.loads(out.splitlines()[-1]))
    assert "tui_bench.cli.commands.status" in loaded
    assert not loaded & {"textual", "rich.console", "asyncssh", "asyncio", "minijinja", "psutil"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quickstart_works_when_installed_elsewhere(local, tmp_path, source, request):
    uv, root, copy = need("uv"), request.config.rootpath, tmp_path / "copy"
    copy.mkdir()
    for name in ("tui_bench", "profiles"):
        shutil.copytree(root / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, copy)
    if source == "wheel":
        subprocess.run([uv, "build", "-q", "--out-dir", tmp_path / "dist"], cwd=copy, check=True)
        package = str(next(tmp_path.glob("dist/*.whl")))
    else:
        commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm all"
        subprocess.run(commit, shell=True, cwd=copy, check=True)
        package = f"git+{copy.as_uri()}"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", tmp_path / "venv", package], check=True)
    shutil.rmtree(copy)
    command = [
        tmp_path / "venv/bin/tui-bench",
        "--profile",
        "quickstart",
        "--set",
        "level=1",
        "--set",
        "codec=zlib",
    ]
    out = subprocess.check_output(command, cwd=local.work, env=local.env, text=True)
    assert "3 done" in out
    assert "MB/s" in out

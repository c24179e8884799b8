"""metax.toml against build_metax.sh, and on a real CMake, Ninja and pytest project."""

import sys

import pytest

from tests.support.parts import need
from tests.workflows.reading import figures, states

OVERRIDES = {
    "BUILD_DIR": "my build",
    "MACA_PATH": "/sdk",
    "CMAKE_GENERATOR": "Unix Makefiles",
    "CAMP_FORCE_RECONFIGURE": "1",
    "CAMP_USE_TILELANG_METAX": "1",
    "PYTHON_BIN": "python3.12",
    "PYTHONPATH": "/mine",
}

PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(ops C)\nadd_library(ops SHARED ops.c)",
    "ops.c": "int add(int a, int b) { return a + b; }",
    # Stands in for the `cmake` package, which wraps the same program.
    "python/cmake.py": "import os, sys\nos.execvp('cmake', ['cmake', *sys.argv[1:]])",
    "python/ops.py": "import ctypes, os\nadd = ctypes.CDLL(os.environ['CAMP_BUILD_DIR'] + '/libops.so').add",
    "tests/conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--backend')",
    "tests/test_add.py": "import ops\ndef test_zero(): assert ops.add(2, 0) == 2\n"
    "def test_add(): assert ops.add(2, 3) == 5",
    "tests/run_ops.py": '''print("""\\
kind | op   | backend | status | target
-----+------+---------+--------+-------------------
test | copy | metax   | ok     | tests/test_copy.py
test | add  | metax   | ok     | tests/test_add.py

operator | backend | shape     | dtype   | runtime_ms | torch_ms | speedup
---------+---------+-----------+---------+------------+----------+--------
copy     | metax   | (1024,)   | float32 | 0.0100     | 0.0200   | 2.00
copy     | metax   | (64, 128) | float16 | 0.0300     | -        | -
add      | metax   | (1024,)   | float32 | 0.0400     | 0.0200   | 0.50""")''',
    **{
        f"examples/{name}.py": "import ops\nprint(ops.add(1, 2))"
        for name in ("01_copy", "02_vector_add", "03_reduce_sum", "04_softmax")
    },
}


@pytest.fixture
def script(local, tools):
    tools.install("python3", "python3.12")
    local.write("CMakeLists.txt", "")
    local.write("tilelang/build/lib/libtilelang.so", "")
    local.env.update(CAMP_TILELANG_SOURCE_ROOT=str(local.work / "tilelang"), LD_LIBRARY_PATH="/theirs")
    return lambda *args, env: tools.script("build_metax.sh", local.work / "scripts/build.sh", *args, env=env)


@pytest.mark.parametrize(
    ("target", "env", "code", "calls"),
    [
        ([], {}, 0, 2),
        (["configure"], {"CUCC_PATH": "/bridge"}, 0, 1),
        (["test"], {"CUDA_PATH": "/cuda"}, 0, 6),
        (["all"], OVERRIDES, 0, 17),
        (["all"], {"FAIL_ON": "02_vector_add"}, 7, 6),
    ],
)
def test_it_makes_the_scripts_calls(tools, script, run, target, env, code, calls):
    assert script(*target, env=env) == code
    expected = tools.calls()
    run("metax", *target, "--jobs", "4", env=env, code=code)
    assert len(expected) == calls
    assert tools.calls() == expected


def test_env_shows_the_chained_defaults(local):
    shown = local("--profile", "metax", "env", env={"MACA_PATH": "/sdk"}).stdout.splitlines()
    assert {"CUDA_PATH=/sdk/tools/cu-bridge", "CAMP_FORCE_RECONFIGURE=0", "PYTHON_BIN=python3"} <= set(shown)


def test_a_forced_reconfigure_drops_only_cmakes_cache(local, script, run):
    for name in ("CMakeCache.txt", "CMakeFiles/a", "libops.so"):
        local.write(f"build-metax/{name}", "")
    run("metax", "configure", env={"CAMP_FORCE_RECONFIGURE": "1"})
    assert [path.name for path in (local.work / "build-metax").iterdir()] == ["libops.so"]


def test_outside_the_project_nothing_is_made(local):
    assert "--set root=FOLDER" in local("--profile", "metax", code=2).stderr
    assert not list(local.work.iterdir())


def test_tilelang_that_is_not_built_gets_a_hint(local):
    env = {"CAMP_USE_TILELANG_METAX": "1", "CAMP_TILELANG_SOURCE_ROOT": str(local.work / "absent")}
    said = local("--profile", "metax", "test", env=env, code=2).stderr
    assert "source root not found" in said
    assert "USE_MACA=ON" in said


@pytest.mark.parametrize("build_dir", [".", "project"])
def test_clean_refuses_to_delete_the_project(local, run, build_dir):
    local.write("project/ops.c", "mine")
    run("metax", "clean", root="project", build_dir=build_dir, code=2)
    assert local.read("project/ops.c") == "mine"


def test_a_real_project_is_built_tested_and_cleaned(local, run):
    for program in ("cmake", "ninja"):
        need(program)
    for name, text in PROJECT.items():
        local.write(f"ops/{name}", text)
    local.env.update(
        PYTHON_BIN=sys.executable,
        PYTHONPATH=str(local.work / "ops/python"),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    jobs = run("metax", "all", root="ops")
    assert states(jobs) == ["done"] * 8
    assert figures(jobs["pytest"])["passed"] == 2
    assert [m["value"] for m in jobs["run_ops"]["metrics"] if m["name"] == "speedup"] == [2, None, 0.5]

    local.write("ops/ops.c", "int add(int a, int b) { return a - b; }")
    broken = figures(run("metax", "all", root="ops", code=1)["pytest"])
    assert (broken["passed"], broken["failed"]) == (1, 1)
    run("metax", "clean", root="ops")
    assert not (local.work / "ops/build-metax").exists()

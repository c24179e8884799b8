"""tfa_cases.py against generate_cases.py, and tfa.toml on a stand-in for the kernel's run.sh."""

import json
import subprocess
import sys

import pytest

from tests.support.parts import ROOT, need, shared
from tests.workflows.reading import figures, files_in, states

OURS = ROOT / "profiles/scripts/tfa_cases.py"

RUN_SH = """
echo "$*" >> calls; mkdir busy; rm -rf build; mkdir build
IFS=, read -r head s0 s1 cube tile <<< "$8"
echo case,HEAD,S0,S1,CUBE_S0,CUBE_S1,TILE_S1,start_time,end_time,\\
duration_us,avg_block_us,GOPS,TFLOPS,result > build/report.csv
case ${10} in 2) end=3.5,OK;; 4) end=NA,OK;; *) end=3.5,NOK;; esac
echo case_float_H_${head}_S0_${s0}_S1_$s1,$head,$s0,$s1,$cube,128,$tile,1,9,$cube.5,1.5,67.1,$end \\
  >> build/report.csv
sleep 0.05; rmdir busy
"""

PROGRAM = """
#include <cstdio>
#include "cases.h"
#define SHOW(s0, head, s1, ...) std::printf("%d %d %d\\n", s0, head, s1);
int main() {
    TFA_FOR_EACH_CASE(SHOW)
    const GeneratedTfaCase &last = kGeneratedTfaCases[kGeneratedTfaCasesCount - 1];
    std::printf("%s %d %d %d\\n", last.name, last.cube_s0, last.qk_preload, last.causal_mask);
}
"""


def generate(folder, *args, script=OURS):
    outputs = ["--output-header", folder / "cases.h", "--output-json", folder / "cases.json"]
    return subprocess.run([sys.executable, "-S", script, *outputs, *args], capture_output=True, text=True)


def code_of(header):
    return [line.split() for line in header.splitlines() if line and not line.startswith("//")]


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["--qk-preload", "6"],
        ["--cases", "64, 96,512,64,", "--cases", "128,128,1024,256,512", "--causal-mask", "1"],
    ],
)
def test_it_writes_what_the_script_does(tmp_path, args):
    generate(tmp_path / "theirs", *args, script=shared("workflows/generate_cases.py"))
    generate(tmp_path / "ours", *args)
    theirs, ours = files_in(tmp_path / "theirs"), files_in(tmp_path / "ours")
    assert ours["cases.json"] == theirs["cases.json"]
    assert code_of(ours["cases.h"]) == code_of(theirs["cases.h"])


def test_the_header_compiles(tmp_path):
    generate(tmp_path, "--cases", "64,128,512,64", "--cases", "128,96,1024,64", "--causal-mask")
    (tmp_path / "main.cpp").write_text(PROGRAM)
    subprocess.run([need("g++"), "-Wall", "-Werror", "main.cpp"], cwd=tmp_path, check=True)
    shown = subprocess.check_output([tmp_path / "a.out"], text=True)
    assert shown == "128 64 512\n96 128 1024\ncase_float_H_128_S0_96_S1_1024 96 4 1\n"


@pytest.mark.parametrize(("value", "mask"), [([], 1), (["true"], 1), (["1"], 1), (["False"], 0), (["0"], 0)])
def test_the_causal_mask_reaches_the_default_cases(tmp_path, value, mask):
    generate(tmp_path, "--causal-mask", *value)
    assert [case["causal_mask"] for case in json.loads((tmp_path / "cases.json").read_text())] == [mask] * 6


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("--cases=128,128,1024,0", "CUBE_S0 must be a whole number"),
        ("--cases=128,-128,1024,128", "S0 must be a whole number"),
        ("--cases=128,128,1k,128", "S1 must be a whole number"),
        ("--cases=128,128,1024", "4 or 5 values"),
        ("--cases=128,128,1000,128", "S1 must be divisible by CUBE_S1"),
        ("--cases=128,128,1024,128,100", "TILE_S1 must be divisible by CUBE_S1"),
        ("--cases=128,128,1024,128,384", "S1 must be divisible by TILE_S1"),
        ("--cases=128,128,1024,128 --cases=128,128,1024,64", "collide"),
        ("--qk-preload=0", "--qk-preload must be"),
        ("--causal-mask=maybe", "none of true"),
        ("--qk-preload=2 --output-json={folder}/cases.h/inside", "cases.h"),
    ],
)
def test_a_mistake_is_explained_and_leaves_the_files_whole(tmp_path, args, said):
    generate(tmp_path)
    before = files_in(tmp_path)
    refused = generate(tmp_path, *args.format(folder=tmp_path).split())
    assert (refused.returncode, files_in(tmp_path)) == (2, before)
    assert said in refused.stderr


def test_the_target_generate_writes_the_default_cases(local, run, tmp_path):
    generate(tmp_path / "direct", "--qk-preload", "6")
    run("tfa", "generate", qk_preload=6)
    assert sorted(files_in(local.work / "build").values()) == sorted(files_in(tmp_path / "direct").values())


def test_the_sweep_keeps_each_report_and_fails_a_wrong_answer(local, run):
    local.write("fa/run.sh", RUN_SH)
    values = {"root": "fa", "mode": "sim", "cases": "128,128,1024,128,256; 128,128,1024,64,256"}
    jobs = run("tfa", "--jobs", "4", code=1, **values)
    assert states(jobs) == ["done", "done", "failed"] * 2
    assert local.lines("fa/calls")[0] == "-r sim -v Ascend910B1 -n 0 --cases 128,128,1024,128,256 -p 2"
    found = [
        (figures(job)["duration"], figures(job)["TFLOPS"]) for job in jobs.values() if job["state"] == "done"
    ]
    assert found == [(128.5, 3.5), (128.5, None), (64.5, 3.5), (64.5, None)]
    assert "result = 'NOK'" in list(jobs.values())[-1]["reason"]
    assert len(files_in(local.work / "fa/results")) == 4
    assert states(run("tfa", preload=2, **values)) == ["kept"] * 2
    local.write("fa/kernel.cpp", "// edited")
    assert states(run("tfa", preload=2, **values)) == ["done"] * 2

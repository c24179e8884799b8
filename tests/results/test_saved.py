import json
from pathlib import Path

import pytest

from tests.results.made_up import job, provenance, quant_suite, rate
from tui_bench.core.errors import UserError
from tui_bench.core.metric import metric
from tui_bench.core.record import JobRecord
from tui_bench.results.exports import render
from tui_bench.results.job import samples_of
from tui_bench.results.saved import read_report


def report(*jobs):
    return {"format": 1, "jobs": jobs}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "old.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_report(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_reads_back_however_it_was_saved(read, encoding):
    jobs = [*quant_suite(), job("千问")]
    assert read(render("json", jobs).replace("\n", "\r\n").encode(encoding)) == jobs


def test_nan_reads_as_unknown(read):
    (found,) = read(report(job("b", [rate(float("nan")) | {"samples": [1, float("nan"), 3]}])))
    assert found["metrics"][0]["value"] is None
    assert samples_of(found["metrics"][0]) == [1, 3]


def test_a_report_of_the_first_release_loses_nothing():
    path = Path(__file__).parents[1] / "upgrade/format-1/report.json"
    for written, found in zip(json.loads(path.read_bytes())["jobs"], read_report(path), strict=True):
        assert {field: found[field] for field in written} == written
        assert found.keys() >= JobRecord.__required_keys__


@pytest.mark.parametrize("others", [{}, dict.fromkeys(JobRecord.__required_keys__)], ids=["missing", "null"])
def test_a_job_needs_only_its_id_step_and_state(read, others):
    (found,) = read(report(others | {"id": "b", "step": "b", "state": "done"}))
    assert found == job("b", fields={"host": "", "seconds": None})


def test_defaults_reach_into_every_part_of_a_job(read):
    parts = {
        "params": {"n": 1, "unset": None},
        "metrics": [{"name": "t", "value": 2, "labels": None}],
        "repeats": {"done": 3.0},
        "gpu": {"energy_j": 5, "devices": [{"index": 1}]},
        "provenance": {"git": {"commit": "abc"}, "gpus": [None]},
        "series": {"seconds": [0, 1], "vram_mib": [None, 2]},
    }
    (found,) = read(report(job("b", fields=parts)))
    assert {field: found[field] for field in parts} == {
        "params": {"n": 1},
        "metrics": [metric("t", 2)],
        "repeats": {"done": 3, "failed": 0, "reached": None},
        "gpu": {"energy_j": 5, "devices": [{"index": 1, "id": "", "name": None}]},
        "provenance": provenance(git={"commit": "abc", "dirty": False}, gpus=[None]),
        "series": parts["series"],
    }


def test_what_a_later_release_adds_is_passed_over(read):
    later = {"reason": "it melted", "reason_kind": "melted", "cause": "heat", "watts": {"peak": 9}}
    known = job("a", fields={"reason_kind": "exited", "cause": "exit"})
    found = read(report(known, job("b", [rate(1) | {"median": 1}], fields=later)))
    assert found == [known, job("b", [rate(1)], fields={"reason": "it melted"})]


def test_a_report_saved_as_windows_1252(read):
    jobs = [job("b", model="café")]
    assert read(render("json", jobs).encode("cp1252")) == jobs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_report_cut_anywhere_is_called_cut_off(read, encoding):
    whole = render("json", [job("千}", [rate(1.5e-7, test="a")]), job("b")]).rstrip().encode(encoding)
    for length in range(4, len(whole), 1 + (encoding == "utf-16")):
        with pytest.raises(UserError, match=r"old\.json is cut off"):
            read(whole[:length])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (b"model,quant\na,b\n", "is not JSON: it starts with 'model,quant"),
        (b'{"format": 1,, "jobs": []}', "not valid JSON at line 1, column 14"),
        (b'{"format": 1, "jobs": []}\ndone', "has text after its end"),
        (bytes(range(128, 256)) + b"\0", "is not UTF-8, UTF-16 or Windows-1252"),
        (b"[" * 100_000, "nested too deeply"),
        ([1], "is not a report"),
        ({"runs": []}, "has the keys runs"),
        ({"format": 2, "jobs": "new"}, "has format 2, and this tui-bench reads up to 1. Upgrade"),
        ({"format": "1", "jobs": []}, "unknown format '1'"),
        ({"format": 1, "jobs": {}}, "old.json: jobs: expected array, got object. Write one with"),
        (report({"id": "a", "step": "a"}), r"jobs\[0\]: object missing required field state"),
        (report(job("a"), job("b") | {"id": None}), r"jobs\[1\].id: expected str, got null"),
        (report(job("b", [{"value": 1}])), r"jobs\[0\].metrics\[0\]: object missing required field name"),
        (report(job("b", fields={"env": {"X": 1}})), r"jobs\[0\].env\[...\]: expected str, got int"),
        (report(job("b", state="Done")), "state: invalid value 'Done'; choose from queued, running, done"),
        (report(job("b", state="\udcff")), r"'\\udcff' is not valid Unicode"),
        (
            report(job("b", [rate(1) | {"better": "Up"}])),
            "better: invalid value 'Up'; choose from higher, lower",
        ),
        (report(job("b", [rate("fast")])), r"jobs\[0\].metrics\[0\].value: expected float \| null, got str"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_gets_its_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*gone\.json: No such file"):
        read_report(tmp_path / "gone.json")

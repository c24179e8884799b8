import json

import pytest

from tests.results.made_up import job, quant_suite, rate
from tui_bench.core.errors import UserError
from tui_bench.results.exports import render
from tui_bench.results.saved import read_report


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "old.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_report(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_report_reads_back_however_it_was_saved(read, encoding):
    jobs = [*quant_suite(), job("千问")]
    assert read(render("json", jobs).replace("\n", "\r\n").encode(encoding)) == jobs


def test_nan_reads_as_unknown(read):
    (found,) = read({"format": 1, "jobs": [job("b", [rate(float("nan"))])]})
    assert found["metrics"][0]["value"] is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_report_cut_anywhere_is_called_cut_off(read, encoding):
    whole = render("json", [job("千}", [rate(1.5e-7, test="a")]), job("b")]).rstrip().encode(encoding)
    for length in range(4, len(whole)):
        with pytest.raises(UserError, match=r"old\.json is cut off"):
            read(whole[:length])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (b"model,quant\na,b\n", "is not JSON: it starts with 'model,quant"),
        (b'{"format": 1,, "jobs": []}', "not valid JSON at line 1, column 14"),
        (b'{"format": 1, "jobs": []}\ndone', "has text after its end"),
        (b'{"a": "\xe9t\xe9", "jobs": []}', "neither UTF-8 nor UTF-16"),
        (b"[" * 100_000, "nested too deeply"),
        ([1], "is not a report"),
        ({"runs": []}, "has the keys runs"),
        ({"format": 2, "jobs": "new"}, "has format 2, and this tui-bench reads up to 1. Upgrade"),
        ({"format": "1", "jobs": []}, "unknown format '1'"),
        ({"format": 1, "jobs": [{"id": "a", "step": "a"}]}, r"jobs\[0\] lacks 'state'"),
        ({"format": 1, "jobs": [job("b", fields={"env": {"X": None}})]}, "env.X should be text, not null"),
        ({"format": 1, "jobs": [job("b", state="Done")]}, "state should be one of blocked, cancelled, done"),
        (
            {"format": 1, "jobs": [job("b", [{**rate(1), "better": "Higher"}])]},
            'better should be one of higher, lower, not "Higher"',
        ),
        (
            {"format": 1, "jobs": [job("b", [rate("fast")])]},
            r'jobs\[0\].metrics\[0\].value should be a number, not "fast"',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_gets_its_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*gone\.json: No such file"):
        read_report(tmp_path / "gone.json")

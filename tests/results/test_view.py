import pytest

from tests.results.made_up import job, quant_suite, rate
from tui_bench.core.errors import UserError
from tui_bench.results.query.report import build_report
from tui_bench.results.query.view import View


def table(**flags):
    (found,) = build_report(quant_suite(), View(**flags)).tables
    return found


def keys(found):
    return [column.key for column in found.columns]


def names(found):
    return [f"{row[0].value} {row[1].value}" for row in found.rows]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["tps"], ["tps.pp512", "tps.tg128"]),
        (["tg128", "size"], ["tps.tg128", "size"]),
        (["ppl"], ["perplexity"]),
        (["quantize.seconds"], ["quantize.seconds"]),
        (["bench.peak_vram_mib"], ["peak_vram_mib"]),
    ],
)
def test_columns_go_by_key_metric_label_or_step(words, expected):
    assert keys(table(columns=words)) == ["model", "quant", *expected]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["quant=Q6_K"], ["qwen-7b Q6_K", "llama-13b Q6_K"]),
        (["quant=Q6_K,Q8_0", "model=qwen-7b"], ["qwen-7b Q6_K", "qwen-7b Q8_0"]),
        (["tps.tg128 < 80 and quant != 'Q6_K'"], ["llama-13b Q4_K_M"]),
    ],
)
def test_where(where, expected):
    assert names(table(where=where)) == expected


def test_where_on_a_jobs_own_fields():
    report = build_report(quant_suite(), View(where=["state=failed,spoiled", "step=bench"]))
    assert [job["params"]["quant"] for job in report.jobs] == ["Q6_K", "Q8_0"]


def test_the_best_is_among_the_rows_that_are_left():
    rows = table(where=["model=llama-13b"], columns=["tg128"]).rows
    assert [row[2].best for row in rows] == [True, False, False]


@pytest.mark.parametrize(("word", "first"), [("tg128", "llama-13b Q6_K"), ("-tg128", "qwen-7b Q4_K_M")])
def test_a_failure_sorts_last_either_way(word, first):
    found = names(table(sort=[word]))
    assert (found[0], found[-1]) == (first, "llama-13b Q8_0")


def test_numbers_inside_text_sort_by_size():
    jobs = [job("b", [rate(1)], quant=quant) for quant in ("Q16", "Q4", "Q8")]
    (found,) = build_report(jobs, View(sort=["quant"])).tables
    assert [row[0].value for row in found.rows] == ["Q4", "Q8", "Q16"]


def test_sorting_by_a_hidden_column_shows_it_and_changes_no_other():
    assert keys(table(sort=["bench.seconds"])).count("bench.seconds") == 1
    assert set(keys(table(sort=["bench.seconds"]))) - set(keys(table())) == {"bench.seconds"}


def test_pivot_marks_the_best_of_each_row_and_sorts_by_its_own_columns():
    found = table(columns=["tg128"], pivot="quant", sort=["tps.tg128.Q6_K"])
    assert keys(found) == ["model", "tps.tg128.Q4_K_M", "tps.tg128.Q6_K", "tps.tg128.Q8_0"]
    assert [row[0].value for row in found.rows] == ["llama-13b", "qwen-7b"]
    assert [[cell.best for cell in row[1:]] for row in found.rows] == [[True, False, False]] * 2
    assert found.rows[0][3].state == "failed"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"columns": ["perplexty"]}, r"Did you mean 'perplexity'\?\n  Columns: model, quant"),
        ({"sort": ["tps"]}, "several columns. Name one of: tps.pp512, tps.tg128"),
        ({"sort": ["-nope"]}, "--sort: there is no column 'nope'"),
        ({"pivot": "size"}, "Choose from: model, quant"),
        ({"where": ["quant=Q5"]}, "quant is never 'Q5'. Choose from: Q4_K_M"),
        ({"where": ["quant == Q6_K"]}, "Text goes in quotes"),
        ({"where": ["quant > 3"]}, "'Q4_K_M' is not a number"),
        ({"where": ["size >"]}, "not an expression"),
        ({"where": ["step=bnch"]}, "Did you mean 'bench'"),
    ],
)
def test_a_mistake_says_what_there_is(flags, message):
    with pytest.raises(UserError, match=message):
        table(**flags)

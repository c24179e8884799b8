"""Which jobs there are, and in what order."""

from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

AXES = "abcd"


@st.composite
def sweeps(draw):
    sizes = {axis: draw(st.integers(1, 3)) for axis in AXES}
    steps = []
    for place in range(draw(st.integers(1, 5))):
        needs = draw(st.sets(st.integers(0, place - 1), max_size=2)) if place else set()
        steps.append((draw(st.sets(st.sampled_from(AXES))), sorted(needs)))
    pairs = st.tuples(st.sampled_from(AXES), st.sampled_from(AXES))
    return sizes, steps, draw(st.lists(pairs, max_size=2))


def nested_loops(sizes, steps, at_most):
    """The ids that a shell script would reach, written with no thought for speed."""
    every = [dict(zip(AXES, values, strict=True)) for values in product(*map(range, sizes.values()))]
    allowed = [full for full in every if all(full[low] <= full[high] for low, high in at_most)]
    loops = []
    for reads, needs in steps:
        loops.append(sorted(reads.union(*(loops[other] for other in needs))))

    def run(block, fixed):
        while block:
            remaining = loops[block[0]][len(fixed) :]
            if not remaining:
                if any(fixed.items() <= full.items() for full in allowed):
                    inside = ",".join(f"{axis}={value}" for axis, value in fixed.items())
                    yield f"s{block[0]}[{inside}]" if fixed else f"s{block[0]}"
                block = block[1:]
                continue
            body = []
            while block and loops[block[0]][len(fixed) :][:1] == remaining[:1]:
                body.append(block[0])
                block = block[1:]
            for value in range(sizes[remaining[0]]):
                yield from run(body, {**fixed, remaining[0]: value})

    return list(run(list(range(len(steps))), {}))


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sweeps())
def test_jobs_are_those_of_a_nested_loop(bench, sweep):
    sizes, steps, at_most = sweep
    lines = [f"matrix.{axis} = {list(range(size))}" for axis, size in sizes.items()]
    lines.append(f"matrix.where = {[f'{low} <= {high}' for low, high in at_most]}")
    for place, (reads, needs) in enumerate(steps):
        words = " ".join(f"{{{{ {axis} }}}}" for axis in sorted(reads))
        lines.append(f"steps.s{place} = {{ run = 'echo {words}', needs = {[f's{n}' for n in needs]} }}")
    jobs = bench.jobs("\n".join(lines))
    assert list(jobs) == nested_loops(*sweep)
    for job in jobs.values():
        reads, needs = steps[int(job.step[1:])]
        assert job.command.split()[1:] == [str(job.params[axis]) for axis in sorted(reads)]
        assert [jobs[other].step for other in job.needs] == [f"s{n}" for n in needs]
        assert all(jobs[other].params.items() <= job.params.items() for other in job.needs)


@pytest.mark.parametrize(
    "reading",
    [
        "steps.s.timeout = '{{ n }}'",
        "steps.s.if = 'n > 0'",
        "steps.s.check = 'tps > n'",
        "steps.s.metrics.m.expr = 'tps / n'",
        "steps.s.index = { path = 'i.csv', columns = { c = '{{ n }}' } }",
        "steps.s.require.path = '{{ n }}'",
        "env.N = '{{ n }}'",
        "defaults.lock = '{{ n }}'",
        "vars.v = { deep = ['{{ n }}'] }\nsteps.s.rerun_on = '{{ v.deep }}'",
        "probes.p = 'echo {{ n }}'\nsteps.s.rerun_on = '{{ p }}'",
    ],
)
def test_an_axis_is_inferred_from_any_key(bench, reading):
    jobs = bench.jobs(f"matrix = {{ unread = [1, 2], n = [1, 2] }}\nsteps.s.run = 'true'\n{reading}")
    assert list(jobs) == ["s[n=1]", "s[n=2]"]


def test_a_replaced_entry_adds_no_axis(bench):
    profile = """
        matrix.n = [1, 2]
        vars.v = "{{ n }}"
        env.N = "{{ n }}"
        steps.s = { run = "ls {{ v }}", env.N = 0 }
    """
    assert list(bench.jobs(profile, sets=["v=5"])) == ["s"]


def test_tables_are_labelled_by_name_or_else_by_their_values(bench):
    jobs = bench.jobs("""
        [matrix]
        model = [{ name = "a b", size = 1 }, { name = "c", size = 2 }]
        shape = [{ rows = 8, causal = true }]
        flags = [["-x", 1]]
        where = ["model != 'c'", "model in ['a b', 'c']"]
        [steps.s]
        run = "run {{ model }} {{ model.size }} {{ shape }} {{ shape.rows }} {{ flags }}"
    """)
    [(name, job)] = jobs.items()
    assert name == "s[model=a b,shape=8-true,flags=-x 1]"
    assert job.command == "run 'a b' 1 8-true 8 -x 1"


def test_an_axis_may_read_an_earlier_one(bench):
    assert list(
        bench.jobs("""
            matrix.model = [{ name = "a", quants = ["q4", "q8"] }, { name = "b", quants = ["f16"] }]
            matrix.quant = "{{ model.quants }}"
            steps.s.run = "echo {{ quant }}"
        """)
    ) == ["s[model=a,quant=q4]", "s[model=a,quant=q8]", "s[model=b,quant=f16]"]


LINKED = """
    matrix = { a = [1, 2], b = [1, 2] }
    steps.first = { run = "echo {{ a }} {{ b }}" }
    steps.second = { run = "echo {{ a }}", after = "first" }
    steps.third = { run = "echo {{ a }} {{ b }}", after = "second" }
    steps.report = { run = "true", gather = ["first", "second"] }
"""


def test_after_waits_for_the_jobs_that_agree_on_shared_axes(bench):
    plan = bench.plan(LINKED)
    after = {job.id: [plan.groups[place] for place in job.after] for job in plan.jobs}
    assert after["second[a=2]"] == [["first[a=2,b=1]", "first[a=2,b=2]"]]
    assert after["third[a=1,b=1]"] == after["third[a=1,b=2]"] == [["second[a=1]"]]
    assert len(plan.groups) == 6


def test_gather_selects_and_after_does_not(bench):
    plan = bench.plan(LINKED, targets=["report"])
    assert [len(plan.groups[place]) for place in plan.jobs[-1].gather] == [4, 2]
    assert {job.step for job in plan.jobs} == {"first", "second", "report"}
    assert [(job.id, job.after) for job in bench.plan(LINKED, targets=["second"]).jobs] == [
        ("second[a=1]", ()),
        ("second[a=2]", ()),
    ]


@pytest.mark.parametrize(
    ("targets", "steps"),
    [
        ([], "configure build"),
        (["test"], "test lint"),
        (["all"], "configure build test lint"),
        (["clean", "configure"], "configure clean"),
    ],
)
def test_targets(bench, targets, steps):
    profile = """
        defaults.run = "true"
        steps = { configure = {}, build = { needs = "configure" }, test = {}, lint = {}, clean = {} }
        targets = { default = "build", test = ["lint", "test"], all = ["default", "test"] }
    """
    assert list(bench.jobs(profile, targets=targets)) == steps.split()


def test_inf_and_nan_name_their_jobs_as_text(bench):
    jobs = bench.plan("matrix.t = [0.5, inf, nan]\nsteps.s.run = 'echo {{ t }}'").jobs
    assert [job.params["t"] for job in jobs] == [0.5, "inf", "nan"]

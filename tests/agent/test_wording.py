"""Every kind of reason has words, made from its own fields."""

import typing

import pytest

from tui_bench.core import reasons
from tui_bench.core.wording import sentence

EXAMPLES = {str: "TIMEOUT", int: 3, float: 2.5, bool: True}


def every_reason():
    for shape in typing.get_args(reasons.Reason):
        fields = typing.get_type_hints(shape)
        for kind in typing.get_args(fields.pop("kind")):
            yield {"kind": kind} | {key: EXAMPLES.get(of, {"kind": "forced"}) for key, of in fields.items()}


def test_kinds_lists_them_all():
    listed = [kind for group in typing.get_args(reasons.Kind) for kind in typing.get_args(group)]
    assert sorted(listed) == sorted(reason["kind"] for reason in every_reason())


@pytest.mark.parametrize("reason", list(every_reason()), ids=lambda reason: reason["kind"])
def test_it_has_a_sentence(reason):
    assert "later tui-bench" not in sentence(reason)

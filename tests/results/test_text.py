import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tui_bench.results.formatting.text import shortened, wrapped

FAMILY = "\U0001f468\u200d\U0001f469\u200d\U0001f467"


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        ("models/qwen", 11, "models/qwen"),
        ("models/qwen", 8, "mod…qwen"),
        ("千问千问千问", 8, "千…千问"),
        ("e\u0301" * 9, 3, "e\u0301…e\u0301"),
        (FAMILY * 4, 5, f"{FAMILY}…{FAMILY}"),
    ],
)
def test_shortening_keeps_both_ends_and_splits_no_character(text, width, expected):
    assert shortened(text, width) == expected


def test_a_title_breaks_at_spaces_then_underscores_then_anywhere():
    assert wrapped("a b real_time abcdefgh", 6) == ["a b", "real_", "time", "abcdef", "gh"]


@given(
    st.lists(st.sampled_from([*"a_/ 千", "e\u0301", "\u2764\ufe0f", FAMILY])).map("".join), st.integers(2, 9)
)
def test_any_text_fits_and_wrapping_loses_none(text, width):
    lines = wrapped(text, width)
    assert max(map(cell_len, [shortened(text, width), *lines])) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")

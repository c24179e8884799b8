"""A fuzzer is a short, seeded test. With FUZZ_MINUTES set, each one tries new inputs for that long."""

import os
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

MINUTES = float(os.environ.get("FUZZ_MINUTES") or 0)


def fuzzer(inputs, examples):
    """Makes a test of `check(input)`, which runs in a scratch folder. `inputs()` gives the strategy."""

    def decorate(check):
        @pytest.mark.timeout(180 + 60 * MINUTES)
        def test(tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
            tried, deadline = 0, time.monotonic() + 60 * MINUTES

            @settings(max_examples=examples, derandomize=not MINUTES, suppress_health_check=list(HealthCheck))
            @given(inputs())
            def batch(drawn):
                nonlocal tried
                tried += 1
                check(drawn)

            batch()
            while time.monotonic() < deadline:
                batch()
            print(f"{check.__name__}: {tried} inputs")

        return test

    return decorate


def joined(words, most):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


@st.composite
def damaged(draw, texts, words):
    """One of the texts, with a few stretches dropped, doubled or replaced by words."""
    random = draw(st.randoms(use_true_random=True))  # Hypothesis itself would favour the start.
    text = random.choice(texts)
    for _ in range(draw(st.integers(1, 4))):
        start = random.randint(0, len(text))
        end = start + random.choice([0, 0, 1, 3, 10, 100])
        text = text[:start] + random.choice([draw(joined(words, 3)), text[start:end] * 2]) + text[end:]
    return text

import pytest

from tui_bench.agent.metrics import parsers


@pytest.fixture(scope="session")
def rows():
    """Parses a text into one dict for each row, of its labels and its metrics' values."""

    def parse(parser, text):
        found = {}
        for metric in parsers.parse(parser, text):
            row = found.setdefault(tuple(metric["labels"].items()), dict(metric["labels"]))
            assert metric["name"] not in row, "two rows have the same labels"
            row[metric["name"]] = metric["value"]
        return list(found.values())

    return parse


@pytest.fixture(scope="session")
def refusal():
    """The error for a text that must not pass as a result."""

    def parse(parser, text):
        with pytest.raises(parsers.IncompleteError) as caught:
            parsers.parse(parser, text)
        return caught.value

    return parse

import json

import pytest

from mixedbook.display.output import MIME_TYPE


def pytest_collectstart(collector):
    """nbval compares each output's plain text, which has the numbers as they are printed."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("image/svg+xml", "text/markdown", MIME_TYPE)


@pytest.fixture(scope="session")
def chapter(tmp_path_factory):
    """`chapter(name, **parameters)` builds one chapter and gives its part of results.json."""
    from mixedbook.report import build

    def built(name, **parameters):
        out = build([name], {name: parameters}, tmp_path_factory.mktemp(name))
        return json.loads((out / "results.json").read_bytes())[name]

    return built

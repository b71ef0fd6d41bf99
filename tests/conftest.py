import json

import pytest

from mixedbook.report import build


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="also test fresh installs, and fail where a browser or JupyterLab is missing",
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("installs") and not item.config.getoption("--thorough"):
        pytest.skip("downloads packages; run with --thorough")


@pytest.fixture(scope="session")
def chapter(tmp_path_factory):
    """`chapter(name, **parameters)` builds one chapter and gives its part of results.json."""

    def built(name, **parameters):
        out = build([name], {name: parameters}, tmp_path_factory.mktemp(name))
        return json.loads((out / "results.json").read_bytes())[name]

    return built

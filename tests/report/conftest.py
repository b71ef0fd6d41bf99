import pytest
from report_support import AWKWARD, CHAPTERS

from mixedbook.cli import main
from mixedbook.report import build


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def gallery(tmp_path_factory, cache):
    """The folder of a small report that is full of awkward text."""
    out = tmp_path_factory.mktemp("gallery")
    return build([], {"gallery": {"labels": AWKWARD}}, out, folder=CHAPTERS, cache=cache)


@pytest.fixture(scope="session")
def whole_report(tmp_path_factory):
    return build(out=tmp_path_factory.mktemp("report"))


@pytest.fixture
def cli_build(tmp_path, cache, capsys, monkeypatch):
    """`mixedbook build` on the small chapters, in a new folder: gives the status and stderr."""
    monkeypatch.chdir(tmp_path)

    def built(*arguments):
        fixed = ["--notebooks", CHAPTERS, "--cache", cache]
        status = main(["build", *map(str, [*fixed, *arguments])])
        return status, capsys.readouterr().err

    return built

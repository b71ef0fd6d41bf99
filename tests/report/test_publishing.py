from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from report_support import CHAPTERS, ROOT, contents

from mixedbook import InputError
from mixedbook.report import build
from mixedbook.report.publishing import MANIFEST, check_writable, publish


def put(out, **files):
    publish(out, {name: text.encode() for name, text in files.items()}, ignored_by_git=True)


def test_new_report_replaces_the_old_one_and_nothing_else(tmp_path):
    (tmp_path / "notes").write_text("mine")
    put(tmp_path, report="1", stale="1", edited="1")
    (tmp_path / "edited").write_text("mine")
    put(tmp_path, report="2")
    found = contents(tmp_path)
    del found[".mixedbook.json"]
    assert found == {"notes": b"mine", "edited": b"mine", "report": b"2"}


@pytest.mark.parametrize("was_ours", [False, True])
def test_file_that_is_the_users_is_never_overwritten(tmp_path, was_ours):
    put(tmp_path, other="1", **({"report": "1"} if was_ours else {}))
    (tmp_path / "report").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="Will not overwrite"):
        put(tmp_path, other="2", report="2")
    assert contents(tmp_path) == before


def test_link_is_not_followed(tmp_path):
    (tmp_path / "report").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="Will not overwrite"):
        put(tmp_path, report="1")


def test_full_disk_leaves_the_previous_report(tmp_path, monkeypatch):
    put(tmp_path, first="1", second="1")
    before, write = contents(tmp_path), Path.write_bytes

    def write_one(path, content):
        if path.name == "second":
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_one)
    with pytest.raises(OSError, match="No space"):
        put(tmp_path, first="2", second="2")
    assert contents(tmp_path) == before


def test_unusable_folder_is_refused_before_anything_runs(tmp_path):
    (tmp_path / "report.pdf").write_text("mine")
    refusals = {
        tmp_path: "Will not overwrite",
        tmp_path / "report.pdf" / "below": "not a folder",
        ROOT / "reports": "tracked by git",
        ROOT / "reports" / "example": "tracked by git",
    }
    for out, message in refusals.items():
        with pytest.raises(InputError, match=message):
            build(["card"], {"card": {"run": "1 / 0"}}, out, folder=CHAPTERS, cache=tmp_path)


@pytest.fixture
def tracked(tmp_path):
    (tmp_path / "src" / "mixedbook").mkdir(parents=True)
    put(tmp_path / "reports", report="1", notebook="1")
    return tmp_path / "reports"


def test_edited_file_in_the_tracked_folder_is_kept_aside(tracked, capsys):
    for version in ("1", "2"):
        (tracked / "notebook").write_text(f"mine {version}")
        check_writable(tracked, ["report", "notebook"])
        put(tracked, report="1", notebook="1")
        assert f"replaced-{version}: notebook\n" in capsys.readouterr().err
    assert (tracked / "notebook").read_text() == "1"
    kept = sorted(tracked.glob("replaced-*/notebook"))
    assert [path.read_text() for path in kept] == ["mine 1", "mine 2"]


@pytest.mark.parametrize("manifest", [None, "<<<<<<< HEAD", '{"report": "0", "notebook": "0"}'])
def test_tracked_folder_is_rebuilt_whatever_became_of_its_checksums(tracked, manifest):
    (tracked / MANIFEST).unlink()
    if manifest:
        (tracked / MANIFEST).write_text(manifest)
    put(tracked, report="2", notebook="1")
    put(tracked, report="3", notebook="3")
    assert (tracked / "report").read_text() == "3"
    [kept] = tracked.glob("replaced-*")
    assert contents(kept).keys() == {".gitignore", "report"}


def test_builds_at_once_take_turns(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: put(tmp_path, a=str(n), b=str(n)), range(64)))
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()

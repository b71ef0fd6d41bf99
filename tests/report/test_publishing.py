from pathlib import Path

import pytest
from report_support import CHAPTERS, ROOT, contents

from mixedbook import InputError
from mixedbook.report import build
from mixedbook.report.publishing import check_writable, publish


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
    }
    for out, message in refusals.items():
        with pytest.raises(InputError, match=message):
            build(["card"], {"card": {"run": "1 / 0"}}, out, folder=CHAPTERS, cache=tmp_path)


def test_committed_report_can_be_replaced_in_a_fresh_clone():
    check_writable(ROOT / "reports", [path.name for path in ROOT.glob("reports/[!.]*.*")])

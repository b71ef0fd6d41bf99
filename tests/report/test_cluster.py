"""`--scheduler`, on a real Dask cluster on loopback."""

import json
import socket

import pytest
from distributed import LocalCluster
from report_support import contents


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


def test_cluster_gives_the_same_bytes_as_this_machine(cli_build, scheduler, tmp_path):
    (tmp_path / "mine.csv").write_text("y,g\n1,a\n2,a\n6,b\n")
    data = ["-p", "gallery.data=mine.csv", "-p", "gallery.response=y"]
    assert cli_build(*data, "--out", "here")[0] == 0
    status, log = cli_build(*data, "--out", "there", "--cache", "empty", "--scheduler", scheduler)
    assert (status, log.count("done")) == (0, 2)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_worker_needs_no_access_to_the_input_file(cli_build, scheduler, tmp_path, monkeypatch):
    from mixedbook.report import building

    def run_without_the_file(*arguments, **options):
        (tmp_path / "mine.csv").unlink()
        return run_all(*arguments, **options)

    run_all = building.run_all
    monkeypatch.setattr(building, "run_all", run_without_the_file)
    (tmp_path / "mine.csv").write_text("y,g\n1,a\n2,a\n12,b\n")
    data = ["-p", "gallery.data=mine.csv", "-p", "gallery.response=y"]
    assert cli_build("gallery", *data, "--out", "out", "--scheduler", scheduler)[0] == 0
    assert json.loads(contents(tmp_path / "out")["results.json"])["gallery"]["results"]["mean"] == 5


def test_chapter_survives_the_loss_of_its_worker(cli_build, scheduler, tmp_path):
    mark = str(tmp_path / "killed")
    once = f"import os; os.path.exists({mark!r}) or (open({mark!r}, 'w'), os.kill(os.getppid(), 9))"
    assert cli_build("card", "-p", f"card.run={once}", "--scheduler", scheduler)[0] == 0
    assert (tmp_path / "killed").exists()


def test_failure_on_a_worker_names_its_cell(cli_build, scheduler):
    status, log = cli_build("card", "-p", "card.run=1 / 0", "--scheduler", scheduler)
    assert status == 1
    assert "card failed in cell 5" in log


def test_address_without_a_scheduler_gets_one_line(cli_build):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, log = cli_build("card", "-p", "card.run=2", "--scheduler", address)
    assert status == 2
    assert log.count("\n") == 1
    assert address in log


def test_worker_with_other_software_is_refused(cli_build, scheduler, monkeypatch):
    monkeypatch.setattr("mixedbook.report.scheduling.package_key", lambda: "edited")
    status, log = cli_build("card", "-p", "card.run=3", "--scheduler", scheduler)
    assert status == 2
    assert "another version of mixedbook" in log

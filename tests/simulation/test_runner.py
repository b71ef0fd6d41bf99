import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.simulation import runner

assert_same = pd.testing.assert_frame_equal


@pytest.fixture(scope="module")
def fit():
    return mb.lmer("Reaction ~ Days + (1 | Subject)", mb.load_dataset("sleepstudy"))


def study(shift=0.0, method="y ~ 1", **options):
    def generate(rng, n):
        return {"y": rng.normal(shift, size=n)}

    options = {"replicates": 120} | options
    return mb.run_study(generate, method, {"n": [5, 9]}, {"Intercept": 0}, **options).estimates


def all_three(fit, **options):
    return [
        mb.bootstrap(fit, 600, **options).draws,
        mb.bootstrap(fit, 120, method="cluster", statistic=lambda f: f.llf, **options).draws,
        mb.compare(
            fit, fit.refit("Reaction ~ poly(Days, 2) + (1 | Subject)"), replicates=300, **options
        ),
        mb.power(fit, "Days", [5, 8], effect=2, replicates=300, **options).table,
        study(method=["y ~ 1", lambda data, rng: {"Intercept": rng.random()}], **options),
    ]


@pytest.fixture(scope="module")
def serial(fit):
    return all_three(fit)


@pytest.fixture
def chunks(monkeypatch):
    """The batches that get run; `stop_after` of them, then Ctrl-C."""

    class Spy(list):
        stop_after = None

        def __call__(self, job, seed, chunk, run=runner.run_chunk):
            if len(self) == self.stop_after:
                raise KeyboardInterrupt
            self.append(chunk)
            return run(job, seed, chunk)

    monkeypatch.setattr(runner, "run_chunk", spy := Spy())
    return spy


@pytest.mark.parametrize("options", [{"chunk_size": 7}, {"chunk_size": 500}, {"jobs": 2}])
def test_workers_and_chunks_change_no_bit(fit, serial, options):
    for ours, theirs in zip(all_three(fit, **options), serial, strict=True):
        assert_same(ours, theirs, check_exact=True)


def test_a_longer_run_begins_with_a_shorter_one_and_seeds_differ(fit, serial):
    assert_same(mb.bootstrap(fit, 30).draws, serial[0].head(30), rtol=1e-9)
    assert not mb.bootstrap(fit, 600, seed=1).draws["Days"].isin(serial[0]["Days"]).any()
    assert serial[0]["Days"].is_unique


def test_memory_does_not_grow_with_the_replicates(fit):
    def peak(replicates):
        tracemalloc.start()
        mb.bootstrap(fit, replicates)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The responses alone would take 180 × 8 bytes a replicate; the results take 5 × 8.
    assert peak(5500) - peak(500) < 5000 * 200


def test_a_stopped_run_resumes_from_its_finished_batches(tmp_path, chunks):
    chunks.stop_after = 4
    with pytest.raises(KeyboardInterrupt) as stopped:
        study(checkpoint=tmp_path)
    assert str(tmp_path) in stopped.value.__notes__[0]
    chunks.stop_after = None
    resumed = study(checkpoint=tmp_path, chunk_size=10)
    assert len(chunks) == 6
    assert_same(resumed, study(), check_exact=True)


def test_every_kind_of_run_resumes(fit, serial, tmp_path, chunks):
    all_three(fit, checkpoint=tmp_path)
    chunks.stop_after = len(chunks)
    for ours, theirs in zip(all_three(fit, checkpoint=tmp_path), serial, strict=True):
        assert_same(ours, theirs, check_exact=True)


def capped(limit):
    return lambda data: {"Intercept": min(data["y"].mean(), limit)}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"seed": 1}),
        ({}, {"shift": 1.0}),
        ({}, {"level": 0.9}),
        ({}, {"replicates": 130}),
        ({"method": capped(9)}, {"method": capped(1)}),  # which the first replicates do not show
    ],
)
def test_another_study_never_resumes_from_these_batches(tmp_path, before, after):
    first = study(checkpoint=tmp_path, **before)
    second = study(checkpoint=tmp_path, **after)
    assert_same(second, study(**after), check_exact=True)
    assert not second.equals(first)


def test_damaged_and_pickled_batches_are_run_again(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    expected = study(checkpoint=tmp_path)
    cut, empty, pickled, *_ = tmp_path.glob("v1-*/*.npz")
    cut.write_bytes(cut.read_bytes()[:200])
    empty.write_bytes(b"")
    with np.load(pickled) as archive:
        names = list(archive)
    np.savez(pickled, **dict.fromkeys(names, np.array([Trap()])))
    assert_same(study(checkpoint=tmp_path), expected, check_exact=True)
    assert not (tmp_path / "unpickled").exists()


def test_a_file_is_no_checkpoint_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(mb.InputError, match="checkpoint folder"):
        study(checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


SCRIPT = """
import sys, time
import mixedbook as mb

def slow(data):
    time.sleep(0.02)
    return {"y": data["y"].mean()}

def generate(rng):
    return {"y": rng.normal(size=3)}

mb.run_study(generate, slow, None, {"y": 0}, 5000, jobs=2, checkpoint=sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT to a process group")
def test_ctrl_c_stops_the_workers_and_a_long_run_shows_progress(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    process = subprocess.Popen(
        [sys.executable, "-c", SCRIPT, tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    deadline = time.monotonic() + 120
    while len(list(tmp_path.glob("*/*.npz"))) < 30 and time.monotonic() < deadline:
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=30)[1]  # returns only once every worker has gone
    assert process.returncode != 0
    assert "/5000" in errors
    assert "the same call carries on" in errors
    assert len(list(tmp_path.glob("*/*.npz"))) < 500


def test_a_short_run_is_silent(capsys, monkeypatch):
    monkeypatch.setattr(runner, "_QUIET_SECONDS", 600)
    study(replicates=5)
    assert capsys.readouterr().err == ""


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local


def test_a_cluster_gives_the_same_bits(fit, serial, cluster):
    for ours, theirs in zip(
        all_three(fit, scheduler=cluster.scheduler_address), serial, strict=True
    ):
        assert_same(ours, theirs, check_exact=True)


def test_a_run_survives_the_loss_of_a_worker(cluster, tmp_path):
    home, marker = os.getpid(), tmp_path / "died"

    def mortal(data):
        if os.getpid() != home and data["y"].mean() > 0.7 and not marker.exists():
            marker.touch()
            os._exit(1)
        return {"Intercept": data["y"].mean()}

    survived = study(method=mortal, scheduler=cluster.scheduler_address)
    assert marker.exists()
    assert_same(survived, study(method=mortal), check_exact=True)


def test_an_error_on_a_worker_reaches_the_caller(cluster):
    with pytest.raises(KeyError, match="wrong"):
        study(method=lambda data: data["wrong"], scheduler=cluster.scheduler_address)

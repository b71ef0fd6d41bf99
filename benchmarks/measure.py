"""Clocks and tables for the benchmark."""

import multiprocessing
import os
import subprocess
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from catalogue import RSCRIPT, run_r

PEERS = [name for name in ("glmm", "mixedlm", "statsmodels") if find_spec(name)]
PEERS += ["lme4"] * bool(RSCRIPT)
WORTH_WAITING = 0.02  # seconds; below this nobody waits, and there is no target


@dataclass
class Timing:
    seconds: float | None = None
    answer: object = None
    note: str = ""

    def __str__(self):
        return " ".join(filter(None, [self.seconds and duration(self.seconds), self.note]))


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def best_time(call, setup=tuple):
    """The shortest of as many runs as fit in 0.3 s, and of two at least if one is under 2 s."""
    times, begun = [], time.perf_counter()
    while not times or time.perf_counter() - begun < (2 if len(times) == 1 else 0.3):
        inputs = setup()
        start = time.perf_counter()
        answer = call(*inputs)
        times.append(time.perf_counter() - start)
    return Timing(min(times), answer)


def isolated(call, limit=600):
    """Make a Timing in a forked process, which can be stopped even inside compiled code."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        try:
            sender.send(call())
        except Exception:
            sender.send(Timing(note="cannot"))

    process = context.Process(target=work)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else Timing(note="too slow")
    except EOFError:
        return Timing(note="crashed")
    finally:
        process.kill()
        process.join()


def time_in_r(task, models):
    """By model name, the Timing of one of the tasks of peer.R."""
    if "lme4" not in PEERS or not models:
        return {model.name: Timing(note="skipped") for model in models}
    return {
        name: Timing(note="too slow" if "time limit" in result["error"] else "cannot")
        if "error" in result
        else Timing(**result)
        for name, result in run_r(Path(__file__).with_name("peer.R"), models, task).items()
    }


def time_command(*command, cwd=None, **variables):
    """Wall time, and the peak memory in GB of the largest process, with a user's environment."""
    environment = {
        name: value
        for name, value in (os.environ | variables).items()
        if not name.endswith("_NUM_THREADS") and name != "PYTHONDONTWRITEBYTECODE"
    }
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{output[-1000:]}")
    return Timing(time.perf_counter() - start, output), gigabytes(usage)


def gigabytes(usage):
    return usage.ru_maxrss / (1e9 if os.uname().sysname == "Darwin" else 1e9 / 1024)


def verdict(met):
    return "met" if met else "**missed**"


def against_fastest(ours, peers):
    """Our speed over that of the fastest peer with the right answer, and the verdict on it."""
    if ours.note:
        return "", verdict(False)
    fastest = min((peer.seconds for peer in peers if peer.seconds and not peer.note), default=None)
    if fastest is None:
        return "", "no correct peer"
    speed = fastest / ours.seconds
    return f"{speed:.2f}×", verdict(speed >= 2) if fastest >= WORTH_WAITING else "no wait"


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)

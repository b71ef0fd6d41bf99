"""Running several notebooks at once, here or on a Dask cluster."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from threading import Event
from typing import Any

from mixedbook.errors import InputError
from mixedbook.report.cache import Cache, job_key
from mixedbook.report.execution import KERNEL_ENVIRONMENT, BuildError, Outcome, execute
from mixedbook.report.jobs import Job
from mixedbook.report.software import package_key, software_key, versions


def run_all(
    jobs: Sequence[Job], cache: Cache, *, workers: int | None = None, scheduler: str | None = None
) -> list[bytes]:
    """Each job's executed notebook, from the cache where it can be. The first failure ends all."""
    executed = {}
    for job in jobs:
        if entry := cache.get(job.notebook.name, job_key(job)):
            executed[job.notebook.stem] = entry["notebook"]
    if unchanged := [job.notebook.name for job in jobs if job.notebook.stem in executed]:
        print(f"Unchanged: {', '.join(unchanged)}", file=sys.stderr)
    stale = {job.notebook.stem: job for job in jobs if job.notebook.stem not in executed}
    if len(stale) > 1 and not scheduler:
        _compile_once(cache)
    if stale:
        with closing(run(list(stale.values()), cache, workers, scheduler)) as outcomes:
            for outcome in outcomes:
                job = stale[outcome.stem]
                cache.put(job.notebook.name, job_key(job), {"notebook": outcome.notebook})
                executed[outcome.stem] = outcome.notebook
    return [executed[job.notebook.stem] for job in jobs]


def run(
    jobs: Sequence[Job], cache: Cache, workers: int | None = None, scheduler: str | None = None
) -> Generator[Outcome, None, None]:
    """The outcomes as they come. A failure is raised, and its notebook kept in the cache."""
    from tqdm import tqdm

    start = time.monotonic()
    # Simulations take longest. Started first, they leave no core idle at the end.
    jobs = sorted(jobs, key=lambda job: "replicates" not in job.notebook.parameters)
    cells = {job.notebook.stem: _count_code_cells(job) for job in jobs}
    layout = "{percentage:3.0f}% {bar:30} {n} of {total} cells, {elapsed}"
    with tqdm(total=sum(cells.values()), bar_format=layout, leave=False, disable=None) as bar:
        source = _on_cluster(jobs, scheduler) if scheduler else _here(jobs, workers, bar)
        with closing(source) as outcomes:
            for outcome in outcomes:
                job = next(job for job in jobs if job.notebook.stem == outcome.stem)
                if outcome.failure:
                    raise _explain(job, outcome, cache)
                bar.update(cells[outcome.stem] if scheduler else 0)
                elapsed = time.monotonic() - start
                bar.write(f"{job.notebook.name}: done at {elapsed:.1f} s", file=sys.stderr)
                yield outcome


def _here(jobs: Sequence[Job], workers: int | None, bar: Any) -> Generator[Outcome, None, None]:
    from joblib import cpu_count

    kernels, stopping = [], Event()

    def on_start(kernel: Any) -> None:
        kernels.append(kernel)
        if stopping.is_set():
            _kill(kernel)

    # Threads suffice: the work is done in the kernels.
    pool = ThreadPoolExecutor(workers or cpu_count())
    try:
        futures = [pool.submit(execute, job, on_start, bar.update) for job in jobs]
        for future in as_completed(futures):
            yield future.result()
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for kernel in kernels:
            _kill(kernel)
        pool.shutdown()


def _kill(kernel: Any) -> None:
    if process := getattr(kernel.provisioner, "process", None):
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)


def _on_cluster(jobs: Sequence[Job], scheduler: str) -> Generator[Outcome, None, None]:
    from mixedbook.simulation.cluster import on_cluster

    calls = [(position, (_software(),)) for position in range(len(jobs))]
    yield from on_cluster(scheduler, _execute_remotely, jobs, calls)


def _execute_remotely(job: Job, expected: dict[str, str]) -> Outcome:
    """The appendix and the cache both speak of the software on the machine that asked."""
    if others := [name for name, found in _software().items() if found != expected.get(name)]:
        raise InputError(f"A worker has another version of {', '.join(others)} than this machine.")
    return execute(job)


def _software() -> dict[str, str]:
    return versions() | {"mixedbook": package_key()}


def _compile_once(cache: Cache) -> None:
    """Or every kernel would compile the fitter for itself."""
    if cache.get("compiled", software_key()) is None:
        print("Preparing the fitter (the first time, this compiles it)", file=sys.stderr)
        script = "import mixedbook.display.style, mixedbook.fitting as f; f.warm_up()"
        environment = os.environ | KERNEL_ENVIRONMENT | {"MPLBACKEND": "agg"}
        # A fault in the fitter is better reported by the cell that meets it.
        subprocess.run([sys.executable, "-P", "-c", script], env=environment, capture_output=True)
        cache.put("compiled", software_key(), {})


def _count_code_cells(job: Job) -> int:
    written = re.findall(r"^# %%(?! \[markdown\])", job.notebook.source, re.MULTILINE)
    return len(written) + bool(job.changed)


def _explain(job: Job, outcome: Outcome, cache: Cache) -> Exception:
    failure, name = outcome.failure, job.notebook.name
    assert failure
    partial = cache.keep_failed(f"{outcome.stem}.ipynb", outcome.notebook)
    if failure.exception == "InputError":
        return InputError(f"{name}: {failure.message}")
    lines = failure.source.splitlines()
    quoted = "".join(f"    {line}\n" for line in ["..."] * (len(lines) > 4) + lines[-4:])
    return BuildError(
        f"{name} failed in cell {failure.cell}:\n{quoted}"
        f"{failure.exception}: {failure.message}\n"
        f"The partial notebook, with the traceback, is {partial}"
    )

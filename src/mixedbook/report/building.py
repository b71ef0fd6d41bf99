"""The two ways in: the report from its chapters, and one notebook on its own."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mixedbook.errors import InputError
from mixedbook.report import notebooks
from mixedbook.report.cache import DEFAULT_FOLDER, Cache, job_key
from mixedbook.report.execution import reopenable
from mixedbook.report.jobs import Job, prepare
from mixedbook.report.publishing import EXAMPLE, REPORTS, check_writable, is_in_clone, publish
from mixedbook.report.scheduling import run, run_all
from mixedbook.report.software import digest

_OUTPUTS = ["report.html", "report.pdf", "results.json"]


def build(
    chapters: Iterable[str] = (),
    parameters: Mapping[str, Mapping[str, Any]] | None = None,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    folder: Path = notebooks.FOLDER,
    cache: Path = DEFAULT_FOLDER,
) -> Path:
    """Build `chapters` (by default all) into `out`, and return that folder.

    `parameters` holds values by chapter and name. Without `out`, only the full report with
    default parameters goes to reports/; any other goes to a folder below it.
    """
    known = notebooks.chapters(folder)
    if not known:
        raise InputError(f"There is no chapter (a file such as 01_name.py) in {folder}.")
    chosen = {notebooks.find(name, known).name for name in chapters} or set(known)
    parameters = parameters or {}
    for name in parameters:
        if notebooks.find(name, known).name not in chosen:
            raise InputError(f"Parameters are given for {name}, which is not being built.")
    jobs = [prepare(known[name], parameters.get(name, {})) for name in known if name in chosen]
    is_whole = len(jobs) == len(known)
    is_standard = is_whole and folder == notebooks.FOLDER and not any(j.changed for j in jobs)
    if out is None:
        own_name = "custom" if is_whole else "-".join(job.notebook.name for job in jobs)
        out = REPORTS if is_standard else REPORTS / own_name
    out = _checked_folder(out, jobs, is_standard)

    store = Cache(cache)
    numbers = _numbers(known)
    key = digest(numbers, [(job_key(job), job.changed_with_full_paths) for job in jobs])
    files = store.get("whole-report", key)
    if files is None:
        executed = run_all(jobs, store, workers=workers, scheduler=scheduler)
        from mixedbook.report.assembly import book_files

        files = book_files(jobs, executed, numbers) | _notebook_files(jobs, executed)
        store.put("whole-report", key, files)
    # Any other folder may later get a run on the user's data, even if this one has none.
    publish(out, files, ignored_by_git=not (is_standard and out.name == REPORTS.name))
    return out


def run_notebook(
    notebook: str | Path,
    parameters: Mapping[str, Any],
    out: str | Path,
    *,
    cache: Path = DEFAULT_FOLDER,
) -> dict[str, Any]:
    """Run one notebook that is no chapter ("analyze", or a path), and return its results.

    `out` gets report.html, report.pdf, the executed notebook, results.json with what the notebook
    recorded, and each table as NAME.csv. Code is folded in the HTML and left out of the PDF.
    """
    path = notebook if isinstance(notebook, Path) else notebooks.FOLDER / f"{notebook}.py"
    job = prepare(notebooks.Notebook.read(path), parameters)
    out = _checked_folder(out, [job], is_standard=False)
    [outcome] = run([job], Cache(cache))
    from mixedbook.report.assembly import article_files

    files = article_files(job, outcome.notebook, _numbers(notebooks.chapters(path.parent)))
    files |= _notebook_files([job], [outcome.notebook])
    publish(out, files, ignored_by_git=not is_in_clone(out, EXAMPLE))
    return dict(json.loads(files["results.json"]))


def folder_named(name: str) -> Path:
    """Where a run goes that is named after its parameter file: never to a tracked folder."""
    return REPORTS / (f"{name}-run" if name.lower() in (EXAMPLE.name, ".", "..") else name)


def _numbers(chapters: dict[str, notebooks.Notebook]) -> dict[str, str]:
    return {name: chapter.number for name, chapter in chapters.items()}


def _checked_folder(out: str | Path, jobs: list[Job], is_standard: bool) -> Path:
    out = Path(out).expanduser()
    is_example = not any(job.files or job.notebook.number for job in jobs)
    for folder, belongs in ((REPORTS, is_standard), (EXAMPLE, is_example)):
        if is_in_clone(out, folder) and not belongs:
            raise InputError(f"{out} is tracked by git, for another report. Choose another --out.")
    check_writable(out, _OUTPUTS + [f"{job.notebook.stem}.ipynb" for job in jobs])
    return out


def _notebook_files(jobs: list[Job], executed: list[bytes]) -> dict[str, bytes]:
    return {
        f"{job.notebook.stem}.ipynb": reopenable(job, notebook)
        for job, notebook in zip(jobs, executed, strict=True)
    }

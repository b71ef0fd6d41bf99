"""Running one notebook in a kernel of its own."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import Any

from mixedbook.report.jobs import Job

# Chapters run side by side, and the same bytes must come out whatever the user's settings.
KERNEL_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "MATPLOTLIBRC": os.devnull,
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PYTHONHASHSEED": "0",
    "TQDM_DISABLE": "1",
}
_LONGEST_SOCKET_FOLDER = 95
_KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
# papermill would log a failure that we go on to report in better words.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class BuildError(RuntimeError):
    """A notebook failed, or could not be typeset."""


@dataclass(frozen=True)
class Failure:
    cell: int  # counted from 1, over all cells
    source: str  # up to the line that failed, where that is known
    exception: str
    message: str


@dataclass(frozen=True)
class Outcome:
    stem: str
    notebook: bytes  # partial after a failure
    failure: Failure | None


def execute(
    job: Job,
    on_start: Callable[[Any], None] = lambda kernel: None,
    on_cell: Callable[[], None] = lambda: None,
) -> Outcome:
    import jupytext
    from nbclient.exceptions import DeadKernelError
    from papermill.engines import NBClientEngine
    from papermill.parameterize import parameterize_notebook

    notebook = jupytext.reads(job.notebook.source, fmt="py:percent")
    notebook.metadata = {"kernelspec": _KERNELSPEC, "papermill": {}}
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
    if job.changed:
        notebook = parameterize_notebook(notebook, job.changed)
        _write_parameters(notebook, job.changed)
    with TemporaryDirectory(prefix="mb") as scratch:
        workplace = Path(scratch, "work")
        workplace.mkdir()
        for name, file in job.files.items():
            (workplace / name).parent.mkdir(exist_ok=True)
            (workplace / name).write_bytes(file.content)
        kernel = _kernel_manager(Path(scratch))
        started = []
        try:
            with suppress(DeadKernelError):
                NBClientEngine.execute_notebook(
                    notebook,
                    "python3",
                    km=kernel,
                    resources={"metadata": {"path": str(workplace)}},
                    progress_bar=False,
                    record_timing=False,
                    coalesce_streams=True,
                    start_timeout=300,
                    on_notebook_start=lambda **_: on_start(kernel),
                    on_cell_start=lambda cell_index, **_: started.append(cell_index),
                    on_cell_executed=lambda **_: on_cell(),
                )
            finished = "language_info" in notebook.metadata
        finally:
            kernel.close()
    failure = _first_failure(notebook) or (None if finished else _death(notebook, started))
    return Outcome(job.notebook.stem, _reproducible(notebook), failure)


def reopenable(job: Job, executed: bytes) -> bytes:
    """The executed notebook for Jupyter: references in words, and full paths to its inputs."""
    from mixedbook.display.templates import Text

    notebook = json.loads(executed)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = Text((cell["source"],))._repr_markdown_()
    _write_parameters(notebook, job.changed_with_full_paths)
    return _dumps(notebook)


def without_colours(printed: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", printed)


def _write_parameters(notebook: Any, values: dict[str, Any]) -> None:
    """papermill's own wording would turn every non-ASCII letter into an escape."""
    for cell in notebook["cells"]:
        if "injected-parameters" in cell["metadata"].get("tags", []):
            lines = [f"{name} = {value!r}" for name, value in values.items()]
            cell["source"] = "\n".join(["# Changed for this run", *lines])


def _kernel_manager(scratch: Path) -> Any:
    """For this interpreter, whatever kernels and IPython profiles the user has."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from jupyter_core.utils import run_sync

    class Manager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            environment = os.environ | KERNEL_ENVIRONMENT | {"IPYTHONDIR": str(scratch)}
            await super().start_kernel(**options, env=environment, stdout=DEVNULL, stderr=DEVNULL)

        def client(self, **options: Any) -> Any:
            self.last_client = super().client(**options)
            return self.last_client

        def close(self) -> None:
            if hasattr(self, "last_client"):
                self.last_client.stop_channels()
            if self.has_kernel:
                run_sync(self.shutdown_kernel)(now=True)

    # Free TCP ports can be taken by another kernel between being found and being used.
    has_sockets = sys.platform != "win32" and len(bytes(scratch)) < _LONGEST_SOCKET_FOLDER
    sockets = {"transport": "ipc", "ip": str(scratch / "k")} if has_sockets else {}
    return Manager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(scratch / "kernel.json"),
        **sockets,
    )


def _first_failure(notebook: Any) -> Failure | None:
    for index, cell in enumerate(notebook.cells):
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                traceback = without_colours("\n".join(output.traceback))
                line = re.search(rf"Cell In\[{cell.execution_count}\], line (\d+)", traceback)
                source = "\n".join(cell.source.split("\n")[: int(line[1]) if line else None])
                return Failure(index + 1, source, output.ename, without_colours(output.evalue))
    return None


def _death(notebook: Any, started: list[int]) -> Failure:
    index = started[-1] if started else 0
    message = "the kernel died, perhaps for want of memory"
    return Failure(index + 1, notebook.cells[index].source, "DeadKernelError", message)


def _reproducible(notebook: Any) -> bytes:
    """Without times and random ids."""
    notebook.metadata = {"kernelspec": _KERNELSPEC, "language_info": {"name": "python"}}
    for index, cell in enumerate(notebook.cells):
        tags = cell.metadata.get("tags")
        cell.id = f"cell-{index + 1}"
        cell.metadata = {"tags": tags} if tags else {}
        if "prose" in (tags or []):
            cell.metadata["jupyter"] = {"source_hidden": True}
    return _dumps(notebook)


def _dumps(notebook: Any) -> bytes:
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode(errors="replace")

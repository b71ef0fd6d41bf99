"""From notebooks to one HTML file and one PDF. Nothing here knows any statistics."""

from mixedbook.report.building import build, run_notebook
from mixedbook.report.execution import BuildError

__all__ = ["BuildError", "build", "run_notebook"]

"""Whole commands, each in a new process with the user's own number of threads."""

import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from catalogue import MODELS
from fits import synthetic
from measure import best_time, heading, row, time_command, verdict

MIXEDBOOK = Path(sys.executable).with_name("mixedbook")
HEAVY = {"matplotlib", "seaborn", "statsmodels", "numba", "llvmlite"}
STACK = "import numpy, pandas, scipy.stats, statsmodels.api, matplotlib.pyplot, numba"
FIRST_FITS = """
import mixedbook as mb
sleep = mb.load_dataset("sleepstudy")
mb.lmer("Reaction ~ Days + (Days | Subject)", sleep).summary()
sleep["slow"] = sleep["Reaction"] > 300
mb.glmer("slow ~ Days + (1 | Subject)", sleep, family="binomial").summary()
"""


def startup(wanted):
    """Start-up, and the first fits in a new process"""
    heading("Command", "Time", "Modules", "Heavy modules", "Target: none")
    commands = {"import mixedbook": ["-c", "import mixedbook"], "--help": [MIXEDBOOK, "--help"]}
    for name in filter(wanted, commands):
        timing = min(
            (time_command(sys.executable, *commands[name])[0] for _ in range(3)),
            key=lambda t: t.seconds,
        )
        log, _ = time_command(sys.executable, "-X", "importtime", *commands[name])
        modules = set(re.findall(r"import time: +\d+ \| +\d+ \| +(\S+)", log.answer))
        heavy = ", ".join(sorted(modules & HEAVY))
        row(f"`{name}`", timing, len(modules), heavy or "none", verdict(not heavy))
    if wanted("compilation"):
        heading("An LMM and a GLMM", "Time")
        with tempfile.TemporaryDirectory() as cache:
            for name in "First run, with compilation", "Later runs":
                row(name, time_command(sys.executable, "-c", FIRST_FITS, NUMBA_CACHE_DIR=cache)[0])


def analyze(wanted):
    """`mixedbook analyze`, from a CSV file to both reports"""
    sleep = MODELS["sleep_m2"]
    studies = {
        "small": (sleep.load, sleep.formula, 10),
        "million": (lambda: synthetic(10**6), "y ~ x + (x | g)", 60),
    }
    heading("Study", "Time", "Largest process", "Target", "Verdict")
    for name in filter(wanted, studies):
        load, formula, seconds = studies[name]
        with tempfile.TemporaryDirectory() as folder:
            load().to_csv(Path(folder, "study.csv"), index=False)
            arguments = "analyze", "study.csv", "--formula", formula, "--out", "out"
            timing, memory = time_command(MIXEDBOOK, *arguments, cwd=folder)
        met = timing.seconds <= seconds and memory <= 2
        row(name, timing, f"{memory:.2f} GB", f"{seconds} s, 2 GB", verdict(met))


def import_only(folder, count):
    """Execute notebooks that only import the stack, as many at once as the build runs."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(STACK)])
    notebook.metadata["kernelspec"] = {"name": "python3", "language": "python", "display_name": ""}
    nbformat.write(notebook, Path(folder, "imports.ipynb"))

    def execute(index):
        time_command(
            sys.executable, "-m", "papermill", "imports.ipynb", f"{index}.ipynb", cwd=folder
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return best_time(lambda: list(pool.map(execute, range(count))))


def report(_):
    """The build that `make report` runs, into an empty folder with an empty cache"""
    build = MIXEDBOOK, "build", "--out", "out", "--cache", "cache"
    with tempfile.TemporaryDirectory() as folder:
        full, unchanged = (time_command(*build, cwd=folder)[0] for _ in range(2))
        count = len(list(Path(folder, "out").rglob("*.ipynb")))
        floor = import_only(folder, count)
    ratio = full.seconds / floor.seconds
    heading(
        "Full build", "Nothing changed", f"{count} import-only notebooks", "Ratio", "Target: 3×"
    )
    row(full, unchanged, floor, f"{ratio:.2f}×", verdict(ratio <= 3))

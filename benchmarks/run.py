"""Time mixedbook beside its peers, check that the answers agree, and print Markdown tables.

Python peers come with the `bench` extra. R's are found through $RSCRIPT or PATH. Linux and macOS.
"""

import argparse
import os
import platform
import sys
import traceback
import warnings
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

# Before any library starts its threads.
for library in "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON":
    os.environ[f"{library}_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "reference"))

from commands import analyze, report, startup  # noqa: E402
from fits import classic, further, glm, large, scaling  # noqa: E402
from measure import PEERS  # noqa: E402
from workflows import bootstrap, inference, power, study  # noqa: E402

# Commands come first: a child's peak memory starts at that of this process.
COMMANDS = startup, analyze, report
IN_PYTHON = classic, further, inference, bootstrap, study, power, glm, large, scaling
SECTIONS = {section.__name__: section for section in COMMANDS + IN_PYTHON}
ALL_PEERS = "glmm", "mixedlm", "statsmodels", "lme4"
LEGEND = """\
Fits run on one thread; a time is the best of a few runs. "vs" is a peer's time over ours. Only a
peer with the right answer counts as fastest, and under 20 ms there is no wait and no target.
"(differs)" is an answer other than the reference, "cannot" a model that a peer refuses or fails
on, and "too slow" a peer that was stopped: lme4 at 20 s, others once they cannot be the fastest."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--only", nargs="+", default=["*"], metavar="NAME", help="rows; * is any")
    parser.add_argument("--peers", nargs="*", default=ALL_PEERS, choices=ALL_PEERS)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    warnings.showwarning = lambda *_: None  # statsmodels overrides a filter when it is imported
    PEERS[:] = [name for name in PEERS if name in options.peers]
    packages = [f"{name} {version(name)}" for name in ["mixedbook", *PEERS] if name != "lme4"]
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print("# Benchmark", f"{machine}, {', '.join(packages)}.", LEGEND, sep="\n\n")
    for name in options.peers:
        if name not in PEERS:
            print(f"\nSkipped {name}: {'Rscript' if name == 'lme4' else 'it'} is not installed.")
    failed = False
    for name in options.sections or SECTIONS:
        print(f"\n## {name}: {SECTIONS[name].__doc__}", flush=True)
        try:
            SECTIONS[name](lambda row: any(fnmatch(row, pattern) for pattern in options.only))
        except Exception:
            failed = True
            print(f"\n**Failed**\n```text\n{traceback.format_exc(limit=-2)}```")
    return failed


if __name__ == "__main__":
    sys.exit(main())

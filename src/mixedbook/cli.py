"""The `mixedbook` command."""

import argparse
import json
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from mixedbook.errors import InputError
from mixedbook.report import BuildError, build, notebooks, run_notebook, settings
from mixedbook.report.building import folder_named
from mixedbook.report.cache import DEFAULT_FOLDER
from mixedbook.report.publishing import REPORTS


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.run(options)
    except InputError as error:
        return _fail(error, 2)
    except BuildError as error:
        return _fail(error, 1)
    except OSError as error:
        return _fail(f"{error.strerror}: {error.filename}" if error.filename else error, 2)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    return 0


def _fail(message: object, status: int) -> int:
    print(f"mixedbook: {message}", file=sys.stderr)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mixedbook",
        description="A reproducible report on fixed, mixed and generalised linear models.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_build(commands.add_parser("build", help="build the report as HTML and PDF"))
    _add_analyze(commands.add_parser("analyze", help="turn your own table into a report"))
    _add_params(commands.add_parser("params", help="list parameters, defaults and meanings"))
    return parser


def _add_chapters(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "chapters", nargs="*", metavar="CHAPTER", help="a name such as sleepstudy (default: all)"
    )
    command.add_argument(
        "--notebooks",
        type=Path,
        default=notebooks.FOLDER,
        metavar="DIR",
        help="a folder of chapters of your own",
    )


def _add_build(command: argparse.ArgumentParser) -> None:
    _add_chapters(command)
    add = command.add_argument
    add(
        "-p",
        dest="assignments",
        action="append",
        default=[],
        metavar="CHAPTER.NAME=VALUE",
        help="set a parameter; wins over --params",
    )
    add("--params", type=Path, metavar="FILE", help="a YAML file of parameters by chapter")
    add("--out", type=Path, metavar="DIR", help="default: reports/, or a folder below it")
    add("--jobs", type=int, metavar="N", help="chapters to run at once (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="run the chapters on this Dask cluster")
    add("--cache", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s")
    command.set_defaults(run=_build)


def _build(options: argparse.Namespace) -> None:
    known = notebooks.chapters(options.notebooks)
    from_file = settings.read_file(options.params, known) if options.params else {}
    values = {name: from_file[name] for name in options.chapters or known if name in from_file}
    for name, typed in settings.read_assignments(options.assignments, known).items():
        values[name] = values.get(name, {}) | typed
    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {options.jobs}.")
    out = build(
        options.chapters,
        values,
        options.out or (folder_named(options.params.stem) if options.params else None),
        workers=options.jobs,
        scheduler=options.scheduler,
        folder=options.notebooks,
        cache=options.cache,
    )
    print(out / "report.html", out / "report.pdf", sep="\n")


_READING = {
    "sheet": "a workbook's sheet, by name or position",
    "header": "the row that holds the column names",
    "separator": "one character, tab or space",
    "decimal": "the decimal mark: . or ,",
    "encoding": "such as cp1251",
    "missing": "a further mark of a missing value, such as -99; may be repeated",
    "keep": "a mark to keep as a label, such as NA; may be repeated",
    "case": "merge or keep labels that differ only in capitals",
    "duplicates": "number: number the columns that share a name",
    "totals": "skip or keep rows that sum or average others",
    "dates": "their format, such as %%d/%%m/%%Y",
    "values": "codes: read the numbers behind Stata's and SPSS's labels",
}
_MODELLING = {
    "family": "gaussian, binomial, poisson, negative_binomial, gamma, quasibinomial or "
    "quasipoisson (default: chosen from the response)",
    "link": "logit, probit, cloglog, log or inverse (default: the family's usual one)",
    "event": "which of two outcomes is modelled",
    "weights": "a column of weights, or of a proportion's trials",
    "nagq": "quadrature nodes; 1 is Laplace (default: as many as are needed)",
    "df": "satterthwaite (default) or kenward-roger",
    "level": "the confidence level (default: 0.95)",
    "replicates": "bootstrap refits (default: by the size of the model)",
    "seed": "for the bootstrap and the diagnostics (default: 0)",
    "title": "the report's title",
}


def _add_analyze(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Excel, Parquet, Stata, SPSS or SAS")
    add("--formula", required=True, help='such as "pain ~ arm * week + (week | patient)"')
    add("--compare", action="append", metavar="FORMULA", help="a rival model; may be repeated")
    add("--out", type=Path, metavar="DIR", help="default: reports/NAME-analysis")
    add("--ml", action="store_true", help="fit a linear mixed model by ML, not REML")
    for name, meaning in _MODELLING.items():
        add(f"--{name}", help=meaning)
    reading = command.add_argument_group("reading the file")
    for name, meaning in _READING.items():
        action = "append" if name in ("missing", "keep") else "store"
        reading.add_argument(f"--{name}", action=action, help=meaning)
    command.set_defaults(run=_analyze)


def _analyze(options: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(options).items() if value is not None}
    reading = {name: given[name] for name in _READING if name in given}
    values = {name: given[name] for name in ("formula", "compare", *_MODELLING) if name in given}
    notebook = notebooks.Notebook.read(notebooks.FOLDER / "analyze.py")
    for name in values.keys() & {"nagq", "level", "replicates", "seed"}:
        parameter = notebook.parameter(name)
        values[name] = parameter.check(parameter.parse(values[name]), f"--{name}")
    values["data"] = {"path": options.file, **reading} if reading else options.file
    out = options.out or REPORTS / f"{Path(options.file).stem}-analysis"
    try:
        run_notebook("analyze", values | {"reml": not options.ml}, out)
    except InputError as error:
        # The reader spells its options for Python and for a path; here they are flags.
        flags = re.sub(r"(\w+)=(['\"].*?['\"]) \(after a path: [^)]*\)", r"--\1 \2", str(error))
        raise InputError(flags) from None
    print(out / "report.html", out / "report.pdf", sep="\n")


def _add_params(command: argparse.ArgumentParser) -> None:
    _add_chapters(command)
    command.set_defaults(run=_params)


def _params(options: argparse.Namespace) -> None:
    """Printed as a parameter file, ready to save and edit."""
    known = notebooks.chapters(options.notebooks)
    for notebook in [notebooks.find(name, known) for name in options.chapters or known]:
        print(f"{notebook.name}:")
        for name, parameter in notebook.parameters.items():
            print(f"  # {parameter.meaning} ({parameter.expects})")
            print(f"  {name}: {json.dumps(parameter.default, ensure_ascii=False)}")
        print()

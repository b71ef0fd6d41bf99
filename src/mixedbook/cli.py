"""The `mixedbook` command."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from mixedbook.errors import InputError
from mixedbook.report import BuildError, build, notebooks, settings
from mixedbook.report.building import REPORTS
from mixedbook.report.cache import DEFAULT_FOLDER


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
        options.out or (REPORTS / options.params.stem if options.params else None),
        workers=options.jobs,
        scheduler=options.scheduler,
        folder=options.notebooks,
        cache=options.cache,
    )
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

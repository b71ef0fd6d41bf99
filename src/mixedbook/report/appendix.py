"""The appendix: reference values, departures from the write-ups, and what the run was made of."""

import json
import platform
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mixedbook.display.formats import MISSING, count, number
from mixedbook.display.output import block
from mixedbook.display.records import WRITE_UPS
from mixedbook.display.templates import Text, fill, join, printable
from mixedbook.report.blocks import Block, as_text, imports, of_kind
from mixedbook.report.document import Part
from mixedbook.report.front import quoted
from mixedbook.report.jobs import Job
from mixedbook.report.software import versions
from mixedbook.report.sources import sources_of

AGREES, DIFFERS, INTENDED, INCOMPARABLE = "agrees", "differs", "differs by design", "not comparable"
_SAME_TARGET = {"seed", "replicates"}
_ORIGINS = {"R": "computed in R", "simulation": "long simulation", "exact": "closed form"}
_COMPARISONS = """
    Each row sets a value of this run beside a reference: one printed in a write-up, computed in R,
    known in closed form, or taken from a long simulation. They agree if they are within the
    tolerance, which for a simulated value includes three Monte Carlo standard errors (marked MC).
    A row is not comparable if a parameter that it depends on was changed. Of {{rows}}: {{tally}}.
"""


@dataclass(frozen=True)
class Comparison:
    reference: Block
    verdict: str

    def as_json(self) -> dict[str, Any]:
        kept = {key: self.reference[key] for key in ("value", "expected", "source", "tolerance")}
        return {"label": str(as_text(self.reference["label"])), **kept, "verdict": self.verdict}


def comparisons(job: Job, chapter: Part) -> Iterator[Comparison]:
    for row in of_kind(chapter.blocks, "reference"):
        if row["depends_on"] is None:
            relevant = set(job.values) - (_SAME_TARGET if row["simulated"] else set())
        else:
            relevant = {job.notebook.parameter(name).name for name in row["depends_on"]}
        if relevant & set(job.changed) or not row["comparable"]:
            verdict = INCOMPARABLE
        elif None not in (row["value"], row["tolerance"]) and (
            abs(row["value"] - row["expected"]) <= row["tolerance"] * (1 + 1e-9)
        ):
            verdict = AGREES
        else:
            verdict = INTENDED if row["differs"] else DIFFERS
        yield Comparison(row, verdict)


def appendix(jobs: list[Job], chapters: list[Part]) -> Part:
    blocks = [
        _heading(1, "Checks and provenance"),
        *_reference_values(jobs, chapters),
        *_departures(chapters),
        _heading(2, "Parameters and seeds"),
    ]
    for job, chapter in zip(jobs, chapters, strict=True):
        caption = Text((f"Parameters of @ch-{chapter.name}.",))
        blocks += _parameters(job, caption, imports(chapter.blocks))
    if data := list(_data(jobs)):
        blocks += [_heading(2, "Data"), *data]
    blocks += [_heading(2, "Software"), _software()]
    return Part("appendix", "A", blocks)


def provenance(job: Job) -> list[Block]:
    """The last section of a notebook that stands alone."""
    parameters = _parameters(job, Text(("The parameters of this run.",)))
    return [_heading(2, "Provenance"), *_data([job]), *parameters, _software()]


def _reference_values(jobs: list[Job], chapters: list[Part]) -> Iterator[Block]:
    found = [list(comparisons(job, chapter)) for job, chapter in zip(jobs, chapters, strict=True)]
    tally = Counter(row.verdict for rows in found for row in rows)
    if not tally:
        return
    counts = [count(n, verdict, re.sub(r"s\b", "", verdict)) for verdict, n in tally.items()]
    yield _heading(2, "Reference values")
    names = {"rows": count(tally.total(), "row"), "tally": counts}
    yield block("prose", text=fill(_COMPARISONS, names))
    for chapter, rows in zip(chapters, found, strict=True):
        explained = [row.reference["differs"] for row in rows if row.verdict == INTENDED]
        reasons = dict.fromkeys(quoted(reason, chapter) for reason in explained)
        printed = dict.fromkeys(WRITE_UPS.get(row.reference["source"]) for row in rows)
        notes = [fill("Write-up: *{{title}}*.", {"title": title}) for title in printed if title]
        notes += [Text(("By design: ",)) + join(reasons, " ")] if reasons else []
        if rows:
            yield _table(
                f"references-{chapter.name}",
                Text((f"Reference values for @ch-{chapter.name}.",)),
                ["Quantity", "This run", "Reference", "Verdict", "Tolerance", "From"],
                [_comparison_row(row, chapter) for row in rows],
                numeric=(1, 2, 4),
                note=join(notes, " ") if notes else "",
            )


def _comparison_row(row: Comparison, chapter: Part) -> list[str | Text]:
    reference = row.reference
    decimals = max(-reference["last_digit"], 0)
    if decimals > 6 and reference["expected"]:
        digits = len(f"{abs(reference['expected']) * 10**decimals:.0f}")
        expected_spec, spec = (f".{min(digits, 6) - extra}e" for extra in (1, 0))
    else:
        expected_spec, spec = f".{decimals}f", f".{decimals + 1}f"
    value, tolerance = reference["value"], reference["tolerance"]
    if not decimals and value is not None and value.is_integer():
        spec = expected_spec
    allowed = MISSING if tolerance is None else number(tolerance, ".2g")
    return [
        quoted(reference["label"], chapter),
        MISSING if value is None else number(value, spec),
        number(reference["expected"], expected_spec),
        Text((f"**{DIFFERS}**",)) if row.verdict == DIFFERS else row.verdict.replace(" ", "\u00a0"),
        allowed + ("\u00a0MC" if reference["simulated"] else ""),
        _ORIGINS.get(reference["source"], "printed in write-up").replace(" ", "\u00a0"),
    ]


def _departures(chapters: list[Part]) -> Iterator[Block]:
    yield _heading(2, "Departures from the write-ups")
    titles = [fill("*{{title}}*", {"title": title}) for title in WRITE_UPS.values()]
    credit = "The report rebuilds, in Python and in its own words, three write-ups in R: {{all}}."
    yield block("prose", text=fill(credit, {"all": titles}))
    for key, title in WRITE_UPS.items():
        items = [
            Text(("- ",)) + quoted(item["text"], chapter) + Text((f" (@ch-{chapter.name})",))
            for chapter in chapters
            for item in of_kind(chapter.blocks, "departure")
            if item["source"] == key
        ]
        if items:
            yield _heading(3, title)
            yield block("prose", text=join(items, "\n"))


def _parameters(job: Job, caption: Text, imported: Sequence[str] = ()) -> list[Block]:
    def shown(name: str) -> Text:
        value = job.values[name]
        typed = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        mark = "\u00a0†" if name in job.changed and job.notebook.number else ""
        return Text(("`", printable(typed) or '""', f"`{mark}"))

    rows: list[list[str | Text]] = [
        [Text(("`", name, "`")), shown(name), parameter.meaning]
        for name, parameter in job.notebook.parameters.items()
        if job.notebook.number or job.values[name] is not None  # a chapter's code names them all
    ]
    notes = [Text(("† Changed from the default.",))] if job.changed and job.notebook.number else []
    if imported:
        statements = join((Text(("`", line, "`")) for line in imported), "; ")
        notes.append(fill("The code begins: {{statements}}.", {"statements": statements}))
    note = join(notes, " ") if notes else ""
    name = f"parameters-{job.notebook.name}"
    return [_table(name, caption, ["Name", "Value", "Meaning"], rows, note=note)] if rows else []


def _data(jobs: list[Job]) -> Iterator[Block]:
    for source in dict.fromkeys(source for job in jobs for source in sources_of(job)):
        template = "**{{name}}.** {{credit}} SHA-256:\u00a0`{{checksum}}`"
        yield block("prose", text=fill(template, source._asdict()))


def _software() -> Block:
    used = {"Python": platform.python_version()} | versions()
    listed = [f"{name}\u00a0{version}" for name, version in used.items()]
    return block("prose", text=fill("Built with {{listed}}.", {"listed": listed}))


def _heading(level: int, title: str) -> Block:
    return block("heading", level=level, title=title)


def _table(
    name: str,
    caption: Text,
    headers: list[str],
    rows: list[list[str | Text]],
    numeric: Sequence[int] = (),
    note: str | Text = "",
) -> Block:
    columns = [
        {"header": header, "numeric": position in numeric, "cells": [row[position] for row in rows]}
        for position, header in enumerate(headers)
    ]
    return block("table", name=name, caption=caption, columns=columns, stubs=1, note=note)

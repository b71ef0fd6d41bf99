"""The front page: what each chapter found."""

from mixedbook.display.output import block
from mixedbook.display.templates import REFERENCE, Text, fill, join
from mixedbook.report.blocks import as_text, of_kind
from mixedbook.report.document import Part
from mixedbook.report.jobs import Job

TITLE = "Fixed, mixed and generalised linear models"
_INTRODUCTION = """
    Observations often come in groups: days within a person, pupils within a school, counties
    within a region. This report shows what goes wrong when a regression ignores the groups, and
    how to fit, read and check a model that does not. Each chapter is a notebook. Its numbers and
    verdicts were computed when the report was built, and can be computed again from your own data.
"""


def front_page(jobs: list[Job], chapters: list[Part], n_chapters: int) -> Part:
    introduction = fill(_INTRODUCTION, {})
    if len(chapters) < n_chapters:
        counts = {"built": len(chapters), "all": n_chapters}
        introduction += fill(" This copy holds {{built}} of the {{all}} chapters.", counts)
    if changed := [Text((f"@ch-{job.notebook.name}",)) for job in jobs if job.changed]:
        notice = " Parameters were changed in {{where}}; [the appendix](@ch-appendix) lists them."
        introduction += fill(notice, {"where": join(changed)})
    blocks = [block("heading", level=1, title=TITLE), block("prose", text=introduction)]
    for chapter in chapters:
        findings = [c["text"] for c in of_kind(chapter.blocks, "callout") if c["tone"] == "finding"]
        title = Text(("[",)) + as_text(chapter.heading["title"]) + Text((f"](#{chapter.name})",))
        text = join((quoted(finding, chapter) for finding in findings), " ")
        blocks.append(block("summary", marker=chapter.number, title=title, text=text))
    return Part("front", "", blocks)


def quoted(encoded: object, chapter: Part) -> Text:
    """A chapter's text for use outside it: its references still point into the chapter."""

    def qualified(markup: str) -> str:
        return REFERENCE.sub(
            lambda m: f"@{m['chapter'] or chapter.name}:{m['kind']}-{m['name']}", markup
        )

    parts = as_text(encoded).parts
    return Text(tuple(part if i % 2 else qualified(part) for i, part in enumerate(parts)))

"""From executed notebooks to the files of a report."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mixedbook.report import appendix, pdf, web
from mixedbook.report.blocks import of_kind, read_blocks
from mixedbook.report.document import Document, Part
from mixedbook.report.front import front_page
from mixedbook.report.jobs import Job
from mixedbook.report.markup import typeset_text


def book_files(jobs: list[Job], executed: list[bytes], numbers: dict[str, str]) -> dict[str, bytes]:
    chapters = [_part(job, notebook) for job, notebook in zip(jobs, executed, strict=True)]
    results = {
        chapter.name: {
            "parameters": job.values,
            "results": _recorded(chapter),
            "references": [row.as_json() for row in appendix.comparisons(job, chapter)],
        }
        for job, chapter in zip(jobs, chapters, strict=True)
    }
    parts = [front_page(jobs, chapters, len(numbers)), *chapters, appendix.appendix(jobs, chapters)]
    return _files(Document(parts, numbers), results)


def article_files(job: Job, executed: bytes, numbers: dict[str, str]) -> dict[str, bytes]:
    name = job.notebook.name
    # A computed title comes after the code that it needs, but the page opens with it.
    blocks = sorted(read_blocks(name, executed), key=lambda block: block.get("level") != 1)
    article = Part(name, "", blocks + appendix.provenance(job))
    # Without the byte-order mark, Excel does not read a CSV file as UTF-8.
    tables = {
        f"{table['name']}.csv": table["csv"].encode("utf-8-sig")
        for table in of_kind(article.blocks, "table")
        if "csv" in table
    }
    results = {"parameters": job.values} | _recorded(article)
    return _files(Document([article], numbers), results) | tables


def _part(job: Job, executed: bytes) -> Part:
    name = job.notebook.name
    return Part(name, job.notebook.number, read_blocks(name, executed))


def _recorded(part: Part) -> dict[str, Any]:
    return {k: v for block in of_kind(part.blocks, "record") for k, v in block["results"].items()}


def _files(document: Document, results: dict[str, Any]) -> dict[str, bytes]:
    typeset_text(document)
    with ThreadPoolExecutor(1) as pool:
        printed = pool.submit(pdf.render, document)
        return {
            "report.html": web.render(document),
            "report.pdf": printed.result(),
            "results.json": (json.dumps(results, indent=1, ensure_ascii=False) + "\n").encode(),
        }

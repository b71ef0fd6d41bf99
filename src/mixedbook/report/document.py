"""The report before typesetting: parts made of blocks, with numbers and cross-references."""

import re
from collections import Counter
from dataclasses import dataclass, field

from mixedbook.display.templates import KINDS, REFERENCE
from mixedbook.errors import unknown_name
from mixedbook.report.blocks import Block, as_text, of_kind
from mixedbook.report.execution import BuildError

_PREFIXES = {"figure": "fig", "table": "tbl", "equation": "eq"}
_OWN_WORDS_OR_BARE = re.compile(
    rf"`[^`]*`|(?:\[(?P<words>[^\[\]]*)\]\()?{REFERENCE.pattern}(?(words)\))"
)


@dataclass
class Part:
    """A chapter, the front page or the appendix."""

    name: str
    number: str
    blocks: list[Block]
    labels: dict[str, Block] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Give each heading, figure, table and equation a number and an anchor."""
        if sum(heading["level"] == 1 for heading in of_kind(self.blocks, "heading")) != 1:
            raise BuildError(f"{self.name} must have exactly one '# Title'.")
        counts: Counter[str] = Counter()
        for block in self.blocks:
            if block.get("level") == 1:
                block.update(number=self.number, anchor=self.name)
                continue
            if block["kind"] == "heading":
                prefix, is_numbered = "sec", block["level"] == 2 and self.name != "front"
                label = "-".join(["sec", *re.findall("[a-z0-9]+", _plain(block["title"]).lower())])
                label += f"-{len(self.labels)}" if label in self.labels else ""
            elif block["kind"] in _PREFIXES and block["name"]:
                prefix, is_numbered = _PREFIXES[block["kind"]], True
                label = f"{prefix}-{block['name']}"
                if label in self.labels:
                    raise BuildError(f"{self.name} has two of @{label}.")
            else:
                continue
            counts[prefix] += is_numbered
            number = f"{self.number}.{counts[prefix]}".lstrip(".") if is_numbered else ""
            block.update(number=number, anchor=f"{self.name}-{label}")
            self.labels[label] = block

    @property
    def heading(self) -> Block:
        return next(block for block in self.blocks if block.get("level") == 1)

    @property
    def compact(self) -> Block | None:
        return next(iter(of_kind(self.blocks, "compact")), None)


@dataclass
class Document:
    """The first part's heading is the title. A book has chapters; an article is one part."""

    parts: list[Part]
    chapter_numbers: dict[str, str]  # of every chapter, built or not

    @property
    def is_book(self) -> bool:
        return len(self.parts) > 1

    @property
    def title(self) -> str:
        return _plain(self.parts[0].heading["title"])

    def link_references(self, markup: str, home: Part) -> str:
        """Turn each `@fig-name` and its kin into a Markdown link."""
        return _OWN_WORDS_OR_BARE.sub(lambda m: self._link(m, home) if m["kind"] else m[0], markup)

    def _link(self, match: re.Match[str], home: Part) -> str:
        kind, name, words = match["kind"], match["name"], match["words"]
        chapter = name if kind == "ch" else match["chapter"] or home.name
        part = next((part for part in self.parts if part.name == chapter), None)
        if part is None:
            if chapter not in self.chapter_numbers:
                error = unknown_name("chapter", chapter, self.chapter_numbers)
                raise BuildError(f"{home.name}: {error}")
            report = "full" if self.is_book else "mixedbook"
            return words or f"Chapter\u00a0{self.chapter_numbers[chapter]} of the {report} report"
        label = f"{kind}-{name}"
        if kind != "ch" and label not in part.labels:
            raise BuildError(f"{home.name}: {unknown_name('reference', label, part.labels)}")
        target = part.heading if kind == "ch" else part.labels[label]
        noun = "Appendix" if target is part.heading and part.name == "appendix" else KINDS[kind]
        numbered = f"{noun}\u00a0{target['number']}"
        if not (words or target["number"]):
            raise BuildError(f"{home.name}: @{label} has no number. Write [words](@{label}).")
        return f"[{words or numbered}](#{target['anchor']})"


def _plain(encoded: object) -> str:
    parts = as_text(encoded).parts
    return "".join(p if i % 2 else re.sub(r"[*`$\\]", "", p) for i, p in enumerate(parts))

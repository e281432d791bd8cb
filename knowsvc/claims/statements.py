"""Put a part into words that stand alone: without its markup, and with the header or the lead-in that it leans on."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from markdown_it import MarkdownIt

from knowsvc.claims.parts import Part

# By shape alone, as in [3], [ID:17], [^a1], 【4†fees】, ##17$$ and (source: fees). Only a reply from sources has any.
CITATION = re.compile(
    r" ?(?:\[\[?[^\[\]\n]{0,16}[0-9][0-9, –-]{0,12}\]\]?(?!\()|【[^【】\n]{1,80}】|##[0-9]{1,4}\$\$"
    r"|[(\[][^\W\d]{3,12}: [^\W\d][^()\[\]\n]{0,60}[)\]])"
)
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_ANY_MARK = re.compile(r"[*_`\[\\&]")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LONGEST_LEAD = 120


def of_parts(text: str, parts: Sequence[Part], *, has_sources: bool) -> dict[Part, str]:
    statements = {}
    lead, header, last_end = "", list[str](), 0
    for part in parts:
        own, gap = text[part.start : part.end], text[last_end : part.start]
        last_end = part.end
        if part.form == "code":
            statements[part] = own
            continue
        if has_sources and any(map(str.isalnum, uncited := CITATION.sub("", own))):
            own = uncited
        if part.form == "line" and "|" in own and not own.startswith("#"):
            if _BLANK_LINE.search(gap):
                header = []
            cells = [_plain(cell.strip()) for cell in _CELL_BORDER.split(own.removeprefix("|").removesuffix("|"))]
            statements[part] = _row(header, cells) or own
            header = header or cells
            continue
        own = _plain(own).lstrip("# ")
        # A list's marker is all that can stand between two parts.
        is_item = bool(gap.strip())
        statements[part] = f"{lead} {own}".strip() if is_item else own
        header = []
        if own.endswith((":", "：")):
            lead = own[-_LONGEST_LEAD:]
        elif "\n" in gap and not is_item:
            lead = ""
    return statements


def _row(header: Sequence[str], cells: Sequence[str]) -> str:
    named = zip_longest(header, cells, fillvalue="")
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)


def _plain(text: str) -> str:
    if not _ANY_MARK.search(text):
        return text
    tokens = _MARKDOWN.parseInline(text)[0].children or ()
    return "".join(" " if token.type.endswith("break") else token.content for token in tokens) or text

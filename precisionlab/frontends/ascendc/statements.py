"""C++ text cut into statements, headings and directives, each with its place and the blocks around it."""

import bisect
import re
from dataclasses import dataclass, field
from typing import Literal

from precisionlab.frontends.ascendc.cpp_text import blanked, code_only

Kind = Literal["statement", "condition", "heading", "scope", "directive", "bracket"]
"""A `heading` opens a function and a `scope` a class or namespace. `else` and `do` count as brackets."""
Position = tuple[int, int]
"""A line and a column in bytes, from 1, as a compiler counts them."""

_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\r?\n)*.*", re.MULTILINE)
_MARK = re.compile(r"[(){};]|\b(?:else|do)\b")
_LABELS = r"(?:\s*(?:case\b[^;{}]*?[^:]|default|public|private|protected)\s*:(?!:))*\s*"
_CONDITION = re.compile(rf"{_LABELS}(if|for|while|switch)\b")
_SCOPE = re.compile(r"\b(namespace|class|struct|union|extern)\b[^()=]*$")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_BEFORE_BODY = re.compile(
    rf"^{_LABELS}(if\s+\w+|[A-Z_]*)\s*$"
    r"|([)}]|\]\]|=\s*\[[^\]]*\]|\b(const|noexcept|override|mutable)|\)\s*->[^;]*)\s*$"
)


@dataclass(eq=False)
class Piece:
    kind: Kind
    text: str
    """With single spaces, and without comments."""
    start: Position
    end: Position
    parent: "Piece | None"
    """What opens the block that it is in. A body without braces is a block too."""
    children: list["Piece"] = field(default_factory=list)

    @property
    def function(self) -> "Piece | None":
        """The outermost heading around it."""
        outer = self.parent and self.parent.function
        return outer or (self if self.kind == "heading" else None)


def without_template_arguments(text: str) -> str:
    while (shorter := _TEMPLATE_ARGUMENTS.sub(" ", text)) != text:
        text = shorter
    return text


def pieces_of(source: str) -> list[Piece]:
    return _Cutter(source.encode(errors="surrogateescape").decode("latin-1")).cut()


class _Cutter:
    def __init__(self, source: str) -> None:
        self._text, self._code = code_only(source, literals=True), code_only(source)
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", source))]
        self._pieces: list[Piece] = []
        self._open: list[Piece] = []
        self._waiting: Piece | None = None
        """A condition or an `else`, whose body comes next."""
        self._from = 0

    def cut(self) -> list[Piece]:
        directives = [self._piece("directive", *found.span()) for found in _DIRECTIVE.finditer(self._code)]
        for found in _DIRECTIVE.finditer(self._code):
            start, end = found.span()
            self._text = self._text[:start] + blanked(found[0]) + self._text[end:]
        self._code = _DIRECTIVE.sub(lambda found: blanked(found[0]), self._code)
        depth = 0
        for mark in _MARK.finditer(self._code):
            if depth:
                depth += (mark[0] in "({") - (mark[0] in ")}")
                if not depth and mark[0] == ")" and _CONDITION.match(self._code, self._from):
                    self._waiting = self._add("condition", mark.end())
            elif mark[0] == "(" or (mark[0] == "{" and not self._opens_block(mark.start())):
                depth = 1
            else:
                self._structure(mark)
        return sorted([*directives, *self._pieces], key=lambda piece: piece.start)

    def _head(self, end: int) -> str:
        return self._code[self._from : end]

    def _is_scope(self, brace: int) -> bool:
        head = without_template_arguments(self._head(brace))
        return bool(_SCOPE.search(head)) and not re.search(r"\benum\b", head)

    def _opens_block(self, brace: int) -> bool:
        """Other braces hold values."""
        return self._is_scope(brace) or bool(_BEFORE_BODY.search(self._head(brace)))

    def _structure(self, mark: re.Match[str]) -> None:
        if mark[0] == "{":
            kind: Kind = "heading" if re.search(r"\(|= *\[", self._head(mark.start())) else "bracket"
            if _CONDITION.match(self._code, self._from):  # `if MACRO {`, where the macro has the brackets
                kind = "condition"
            self._open.append(self._add("scope" if self._is_scope(mark.start()) else kind, mark.end()))
        elif mark[0] == "}":
            self._add("statement", mark.start())
            self._add("bracket", mark.end())
            del self._open[-1:]
        elif mark[0] == ";":
            self._add("statement" if self._head(mark.start()).strip() else "bracket", mark.end())
        elif mark[0] != ")":
            self._waiting = self._add("bracket", mark.end())

    def _add(self, kind: Kind, end: int) -> Piece:
        piece, self._from = self._piece(kind, self._from, end), end
        if piece.text:
            piece.parent, self._waiting = self._waiting or next(reversed(self._open), None), None
            self._pieces.append(piece)
            if piece.parent:
                piece.parent.children.append(piece)
        return piece

    def _piece(self, kind: Kind, start: int, end: int) -> Piece:
        text = self._text[start:end]
        first = end - len(text.lstrip())
        return Piece(kind, " ".join(text.split()), self._position(first), self._position(end), None)

    def _position(self, offset: int) -> Position:
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

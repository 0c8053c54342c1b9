"""Whether a piece of a kernel's source ran, by its machine code or by what uses it."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from precisionlab.frontends.ascendc.cpp_text import code_only, split_list
from precisionlab.frontends.ascendc.statements import Piece, Position, pieces_of, without_template_arguments
from precisionlab.program.program import Listing

RAN, IDLE = "ran", "idle"
# Any other state is the reason why a line cannot be judged.
HOST_CODE = "host code"
_COMPILE_TIME = "decided at compile time"
_PARTLY = "a part of the statement may not have run"
_SYNCHRONISATION = "synchronisation"
_NO_CODE = "no machine code of its own"

_SYNCHRONISES = re.compile(
    r"\b(\w*Barrier|SetFlag|WaitFlag|\w*MemBar|set_flag|wait_flag|pipe_barrier)\s*[<(]"
)
_ON_DEVICE = re.compile(r"\b__(aicore|global|sim[dt]_\w+)__\b")
_BRANCHES = re.compile(r"\?|&&|\|\||\b(if|for|while|switch)\b")
_MAY_HIDE_BRANCHES = re.compile(r"\b(if|for|while|switch)\b|\b[A-Z][A-Z_\d]+ ?\(")
_SHORT_CIRCUIT = re.compile(r"&&|\|\|")
_DEFAULT_VALUE = re.compile(r"\(.*[\w>] ?=[^=]")
_JUMP = re.compile(r"\b(return|break|continue) ?;$")
_DECLARES = re.compile(r"\b(?:constexpr|const|static|using|typedef|enum)\b|^[\w:]+[ *&]+\w+ ?[;\[]")
_NAME = {
    "directive": re.compile(r"^# ?define (\w+)"),
    "scope": re.compile(r"\b(?:class|struct|union) (\w+)"),
    "statement": re.compile(r"^(?!.*\b(?:enum|operator|namespace|static_assert)\b).*?\b(\w+) ?[=;{\[(]"),
}
_MOST_STEPS = 200


class SourceRun:
    """One side's files, and what is known of their run."""

    def __init__(self, listings: Mapping[str, Listing]) -> None:
        self.listings = listings
        self.pieces = functools.cache(lambda name: pieces_of(listings[name].text))
        self._code_by_line = functools.cache(self._index)
        self._lines = functools.cache(lambda name: code_only(listings[name].text).split("\n"))

    def state(self, name: str, piece: Piece, line: int | None = None) -> str:
        """Of the whole piece, or of one of its lines."""
        listing = self.listings[name]
        if listing.code is None:
            return _NO_CODE
        if listing.is_hosts and not listing.is_included:
            return HOST_CODE
        if not listing.is_included:
            return IDLE
        state = self._direct(name, piece) or self._by_uses(name, piece)
        if state == _PARTLY and line and self._is_skipped(name, piece, line):
            state = IDLE
        if state == RAN and _SYNCHRONISES.search(piece.text):
            return _SYNCHRONISATION
        may_run_on_host = listing.is_hosts and not (piece.function and _ON_DEVICE.search(piece.function.text))
        return HOST_CODE if state == IDLE and may_run_on_host else state

    def _index(self, name: str) -> dict[int, list[tuple[int, bool]]]:
        by_line = defaultdict(list)
        for line, column, ran in self.listings[name].code or ():
            by_line[line].append((column, ran))
        return by_line

    def _places(self, name: str, piece: Piece) -> dict[Position, set[bool]]:
        """Whether each bit of its machine code ran, by place. Column 0 stands for the whole line."""
        by_line, places = self._code_by_line(name), defaultdict(set)
        for line in range(piece.start[0], piece.end[0] + 1):
            for column, ran in by_line.get(line, ()):
                if not column or piece.start <= (line, column) < piece.end:
                    places[line, column].add(ran)
        return places

    def _code(self, name: str, piece: Piece) -> set[bool]:
        return set().union(*self._places(name, piece).values())

    def _holds_directive(self, name: str, piece: Piece) -> bool:
        return any(text.lstrip()[:1] == "#" for text in self._lines(name)[piece.start[0] : piece.end[0]])

    def _is_skipped(self, name: str, piece: Piece, line: int) -> bool:
        """Whether this line did not run, though another part of its statement did."""
        if self._holds_directive(name, piece) and line not in self.listings[name].compiled:
            return True
        own = [ran for place, ran in self._places(name, piece).items() if place[0] == line]
        return bool(own) and not any(True in ran for ran in own)

    def _ran_whole(self, name: str, piece: Piece) -> bool:
        """Of a piece that began to run. What is folded away, or chosen with no branch, has no code."""
        text, places = code_only(piece.text), self._places(name, piece)
        if piece.kind == "heading":
            return not _DEFAULT_VALUE.search(without_template_arguments(text))
        if "?" in text or self._holds_directive(name, piece) or {False} in places.values():
            return False
        if piece.kind == "statement" and (
            ";" in text[:-1] or (False in self._code(name, piece) and _MAY_HIDE_BRANCHES.search(text))
        ):
            return False
        operators = [
            (line, len(own[: found.start()].encode(errors="surrogateescape")) + 1)
            for line, own in enumerate(self._lines(name)[piece.start[0] - 1 : piece.end[0]], piece.start[0])
            for found in _SHORT_CIRCUIT.finditer(own)
        ]
        return all(max(places) >= place for place in operators if piece.start <= place < piece.end)

    def _any_ran(self, name: str, block: Piece) -> bool:
        """In the body of a block. A compiler puts jumps, which prove nothing, at any brace."""
        if block.kind == "heading" and True in self._code(name, block):
            return True
        return any(
            (child.kind != "bracket" and not _JUMP.match(child.text) and True in self._code(name, child))
            or self._any_ran(name, child)
            for child in block.children
        )

    def _direct(self, name: str, piece: Piece) -> str | None:
        """None for a declaration, which runs where it is used."""
        listing, function = self.listings[name], piece.function
        if piece.kind == "directive":
            return None
        if listing.compiled.isdisjoint(range(piece.start[0], piece.end[0] + 1)):
            return IDLE
        if function is None:
            return RAN if True in self._code(name, piece) else None
        idle = _COMPILE_TIME if re.search(r"\bconst(expr|eval)\b", function.text) else IDLE
        if piece.kind == "bracket" or _JUMP.match(piece.text):
            return self._of_jump(name, piece, idle)
        if code := self._code(name, piece):
            return idle if True not in code else RAN if self._ran_whole(name, piece) else _PARTLY
        if piece is function or piece.parent is None:
            return RAN if self._any_ran(name, piece) else idle
        if piece.kind == "condition" and self._any_ran(name, piece):
            return RAN
        if not self._any_ran(name, self._around(piece)):
            return idle
        if piece.kind == "condition":
            return _COMPILE_TIME
        return None if _DECLARES.search(without_template_arguments(piece.text)) else _NO_CODE

    @staticmethod
    def _around(piece: Piece) -> Piece:
        """The block that it is in. The conditions of an `else if` chain are all in that of the first."""
        block = piece.parent
        while piece.kind == "condition" and block and block.text == "else" and block.parent:
            block = block.parent.parent if block.parent.kind == "condition" else block.parent
        return block or piece

    def _of_jump(self, name: str, piece: Piece, idle: str) -> str:
        """The machine code of a bracket or a bare jump need not be in its own basic block."""
        block = piece if piece.children else piece.parent or piece
        if self._any_ran(name, block):
            return RAN if piece.kind == "bracket" else _NO_CODE
        holds_more = any(own.kind != "bracket" and not _JUMP.match(own.text) for own in block.children)
        outer = block.parent
        while outer and outer.kind != "heading" and not holds_more and outer.parent:
            if outer.kind == "condition" and (code := self._code(name, outer)):
                return _NO_CODE if True in code else idle
            outer = outer.parent
        return idle if holds_more or not (outer and self._any_ran(name, outer)) else _NO_CODE

    def _by_uses(self, name: str, piece: Piece) -> str:
        """Names are matched as words. So a use is proof only of a name that is declared once."""
        pending, seen, found = [(name, piece, True)], {piece}, {IDLE}
        for file, declaration, is_sure in pending:
            declared = _declared_name(declaration)
            if declared is None or len(pending) > _MOST_STEPS:
                found.add(_COMPILE_TIME)
                continue
            users = [own for own in self._mentions(declared, file, declaration) if own[1] is not declaration]
            rivals = [user for own, user in users if self._declares(own, user, declared)]
            is_shadowed = rivals or any(_may_shadow(user, declared) for _, user in users)
            is_sure = is_sure and not is_shadowed and not _BRANCHES.search(declaration.text)
            for own, user in users:
                if user in rivals or user in seen:
                    continue
                seen.add(user)
                state = self._direct(own, user)
                if state is None:
                    pending.append((own, user, is_sure))
                else:
                    found.add(state if state == IDLE or (state == RAN and is_sure) else _COMPILE_TIME)
        return RAN if RAN in found else _COMPILE_TIME if _COMPILE_TIME in found else IDLE

    def _declares(self, name: str, piece: Piece, word: str) -> bool:
        is_declaration = piece.function is None or "constexpr" in piece.text
        is_compiled = piece.kind == "directive" or piece.start[0] in self.listings[name].compiled
        return is_declaration and is_compiled and _declared_name(piece) == word

    def _mentions(self, word: str, file: str, declaration: Piece) -> Iterable[tuple[str, Piece]]:
        pattern, function = re.compile(rf"\b{word}\b"), declaration.function
        for name in [file] if function else self.listings:
            listing = self.listings[name]
            if listing.is_included and word in listing.text:
                pieces = (piece for piece in self.pieces(name) if function in (None, piece.function))
                yield from ((name, piece) for piece in pieces if pattern.search(code_only(piece.text)))


def _may_shadow(piece: Piece, word: str) -> bool:
    """Whether a parameter or a local variable may have this name."""
    after_type = rf"\b(?!(?:return|else|case|do)\b)\w+(?:>*[*&]* | [*&]+){word}\b(?!::| ?[*&]* ?\w|<)"
    return piece.function is not None and re.search(after_type, piece.text) is not None


def _declared_name(piece: Piece) -> str | None:
    text = piece.text if piece.kind == "directive" else without_template_arguments(piece.text)
    if piece.kind not in _NAME or (piece.kind == "statement" and len(split_list(text)) > 1):
        return None
    found = _NAME[piece.kind].search(" ".join(text.split()))
    return found[1] if found else None

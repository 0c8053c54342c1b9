"""Which lines of a change did not run, and of which that cannot be told."""

import difflib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from precisionlab.frontends.ascendc.cpp_text import code_only
from precisionlab.frontends.ascendc.line_states import HOST_CODE, IDLE, RAN, SourceRun
from precisionlab.frontends.ascendc.statements import Piece
from precisionlab.program.program import Listing

_REMOVED = "code that was removed here did not run"


def judge_changes(before: Mapping[str, Listing], after: Mapping[str, Listing]) -> dict[tuple[str, int], str]:
    """The state of each changed line, by (file, line) after the change."""
    if len(before) == len(after) == 1 or not before.keys() & after.keys():
        before = {**before, next(iter(after)): next(iter(before.values()))}  # the entries' files
    old, new = SourceRun(before), SourceRun(after)
    states = defaultdict(set)
    for name, listing in after.items():
        if name not in before or before[name].text != listing.text:
            for line, state in _changes(name, old, new):
                states[listing.file, line].add(state)
    for name in before.keys() - after.keys():
        if before[name].is_hosts and not os.path.isabs(name):
            states[before[name].file, 1].add(HOST_CODE)
    return {place: _of_line(own) for place, own in sorted(states.items())}


def _of_line(states: set[str]) -> str:
    return IDLE if IDLE in states else min(states - {RAN}, default=RAN)


def _changes(name: str, old: SourceRun, new: SourceRun) -> Iterator[tuple[int, str]]:
    """Comments and layout do not count. What was only removed is judged by the run before the change."""
    was, now = old.pieces(name) if name in old.listings else [], new.pieces(name)
    old_lines = set(_squeezed_lines(old.listings[name].text)) if name in old.listings else set()
    lines = _squeezed_lines(new.listings[name].text)
    old_texts, new_texts = (["".join(piece.text.split()) for piece in side] for side in (was, now))
    for kind, i, j, k, m in difflib.SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        added, removed = _without_brackets(now[k:m]), _without_brackets(was[i:j])
        for piece in added:
            spanned = range(piece.start[0], piece.end[0] + 1)
            edited = [line for line in spanned if lines[line - 1] and lines[line - 1] not in old_lines]
            yield from ((line, new.state(name, piece, line)) for line in edited)
            if not edited:
                yield spanned[0], new.state(name, piece)
        if len(removed) > len(added):
            line = now[min(k, len(now) - 1)].start[0] if now else 1
            states = [old.state(name, piece) for piece in removed]
            if not added:
                yield from ((line, state) for state in states)
            elif IDLE in states:
                yield added[0].start[0], _REMOVED


def _squeezed_lines(text: str) -> list[str]:
    return ["".join(line.split()) for line in code_only(text, literals=True).split("\n")]


def _without_brackets(pieces: list[Piece]) -> list[Piece]:
    """They count only where nothing else changed."""
    return [piece for piece in pieces if piece.kind != "bracket"] or pieces

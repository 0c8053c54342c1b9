from pathlib import Path

from precisionlab.catalog.instructions import INSTRUCTIONS
from precisionlab.chip import entries
from precisionlab.chip.tables import instruction_page


def test_the_generated_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "instructions.md"
    assert page.read_text(encoding="utf-8") == instruction_page(), "regenerate it, as its preface says"


def test_every_instruction_is_in_the_catalogue():
    assert {entry.op for entry in entries()} == set(INSTRUCTIONS)


def test_no_call_has_two_entries():
    calls = [
        (entry.chip, entry.op, entry.format, entry.result, entry.mode, entry.form) for entry in entries()
    ]
    assert len(set(calls)) == len(calls)

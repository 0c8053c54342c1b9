"""The README and the manual: examples run and print what is shown, links work, and every name is real."""

import re
from pathlib import Path

import pytest
from manual_reader import blocks, follow, is_excerpt

import precisionlab as pl

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs/README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("README*.md")), *MANUAL]
TUTORIALS = [page for page in MANUAL if page.parent.name == "tutorials"]
WITH_EXAMPLES = [
    page for page in PAGES if page not in TUTORIALS and any(b.language == "python" for b in blocks(page))
]


def path_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=path_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "experiments").symlink_to(ROOT / "experiments")
    if "\nimport torch\n" in page.read_text(encoding="utf-8"):
        pytest.importorskip("torch")
    for shown, output in follow(page, is_tutorial=False):
        assert is_excerpt(shown, output), output


@pytest.mark.parametrize("page", TUTORIALS, ids=path_of)
def test_a_tutorial_works_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = list(follow(page, is_tutorial=True))
    assert len(outputs) == sum(block.language == "text" for block in blocks(page)) > 0
    for shown, output in outputs:
        assert is_excerpt(shown, output), output


def test_an_excerpt_keeps_whole_lines_in_order():
    output = "a 1  \nb 22\nc 3\n"
    assert all(is_excerpt(shown, output) for shown in ("a 1\n...\nc 3", "...\nb 22\n...", "b ...\nc 3"))
    assert not any(is_excerpt(shown, output) for shown in ("a 1\nc 3", "b 2", "c 3\n...\na 1"))


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        other = page.parent / target if target else page
        assert other.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", other.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_index_lists_every_page():
    listed = {INDEX.parent / target for target in re.findall(r"\]\((.*?)\)", INDEX.read_text("utf-8"))}
    assert [page for page in MANUAL if page not in {INDEX, *listed}] == []


def test_the_public_names_are_those_documented():
    table = (ROOT / "docs/python.md").read_text(encoding="utf-8").partition("## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(rows))) == pl.__all__
    assert all(getattr(pl, name) for name in pl.__all__)


def test_each_call_in_the_table_of_names_is_a_method_and_a_subject():
    table = (ROOT / "docs/names.md").read_text(encoding="utf-8").partition("## ")[2]
    names = re.findall(r"`(\w+)\(", table)
    assert len(names) > 50
    assert all(hasattr(pl.Chip(), name) and pl.op(name) for name in names)

"""The starter files of `precisionlab init`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.core.files import write_atomically

_SUITE, _WORKFLOW = "suite.toml", ".github/workflows/precisionlab.yml"

_NEXT_STEPS = """Next, in that folder:
  precisionlab run suite.toml --out report
  precisionlab accept report/results.json baseline.json --reason "First baseline"
Commit baseline.json with these files, and set the repository variable PRECISIONLAB_SOURCE to
where pip finds precisionlab, such as git+https://HOST/precisionlab.git@COMMIT or a wheel's path."""


class Starter(NamedTuple):
    files: list[Path]
    advice: list[str]


def write_starter(folder: Path, options: Mapping[str, Any]) -> Starter:
    """For the Ascend C operators in `folder`, if it has any. `options` are those of their source."""
    from precisionlab.frontends.ascendc.inventory import operators_under
    from precisionlab.frontends.ascendc.revisions import repository_of

    operators = operators_under(folder)
    if options and not operators:
        raise LabError(f"options are for Ascend C source, and no operator in {folder} has a folder op_kernel")
    homes = [_SUITE, _WORKFLOW] if operators else [_SUITE, "kernels.py", _WORKFLOW]
    targets = [folder / home for home in homes]
    if taken := [str(path) for path in targets if path.exists()]:
        raise LabError(f"nothing was written, since these exist already: {', '.join(taken)}")
    advice: list[str] = []
    if operators:
        from precisionlab.suite.operator_starter import operator_suite

        suite, advice = operator_suite(folder, operators, options)
        texts = [suite, _operator_workflow(folder, operators)]
    else:
        texts = list(map(_template, (_SUITE, "kernels.py.txt", "workflow.yml")))
    for path, text in zip(targets, texts, strict=True):
        write_atomically(path, text.encode())
    if (root := repository_of(folder.resolve())) not in (None, folder.resolve()):
        advice.append(f"GitHub reads only {root}/.github: move the workflow there, and correct its paths.")
    return Starter(targets, [*advice, _NEXT_STEPS])


def _template(name: str) -> str:
    return (Path(__file__).with_name("starter") / name).read_text(encoding="utf-8")


def _operator_workflow(folder: Path, operators: list[Path]) -> str:
    """Nothing of the user's goes into it: names and paths stay in the suite."""
    assets = (file for operator in operators for file in (operator / "tests" / "assets").glob("*.py"))
    packages = " torch" * any(b"import torch" in file.read_bytes() for file in assets)
    setup = _template("operators-setup.yml.txt").replace("#PACKAGES", packages)
    text = _template("operators.yml").replace("#SETUP", setup)
    if (folder / ".gitmodules").exists():  # a submodule's earlier commit may lie far back
        text = text.replace("fetch-depth: 2", "fetch-depth: 0")
    return text.replace("#FINISH", _template("operators-finish.yml.txt")).rstrip() + "\n"

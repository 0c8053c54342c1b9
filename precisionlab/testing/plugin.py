"""The pytest plugin: the `ulp_baseline` fixture and its option. The lab loads when a test asks for it."""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from precisionlab.testing.baselines import BaselineCheck

_CHANGES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("precisionlab").addoption(
        "--ulp-accept",
        metavar="REASON",
        help="record the results of the selected tests as their ULP baselines, for this reason",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_CHANGES] = []
    reason = config.getoption("ulp_accept")
    if reason is None:
        return
    if not reason.strip() or reason.partition("::")[0].endswith(".py"):
        raise pytest.UsageError('--ulp-accept needs a reason: --ulp-accept="why the new results are right"')
    if config.getoption("numprocesses", None):
        raise pytest.UsageError("--ulp-accept cannot run in parallel, since tests share files; add -n 0")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if changes := config.stash[_CHANGES]:
        terminalreporter.section("ULP baselines")
        for line in changes:
            terminalreporter.line(line)


@pytest.fixture
def ulp_baseline(request: pytest.FixtureRequest) -> "BaselineCheck":
    """Call it like `assert_ulp`, without limits: it holds the result to the one last accepted."""
    from precisionlab.testing.baselines import BaselineCheck

    config = request.config
    return BaselineCheck(
        request.path.with_suffix(".ulp.json"),
        request.node.nodeid.partition("::")[2],
        reason=config.getoption("ulp_accept"),
        tell=config.stash[_CHANGES].append,
    )

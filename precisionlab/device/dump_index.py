"""`precisionlab check dump.json`: each call in an msprobe dump is checked, or says why it is not."""

from collections import Counter
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError, Unsupported
from precisionlab.io.msprobe import NORMS, Index
from precisionlab.tools.explain.tool import explain
from precisionlab.views.view import Table, View


class CheckedCall(NamedTuple):
    name: str
    status: str
    """passed, failed, broken (a file cannot be read, or does not fit) or not checked."""
    reasons: list[str]
    op: str = ""
    max_ulp: float | None = None
    explanation: dict[str, Any] | None = None


class CheckedIndex(NamedTuple):
    title: str
    calls: list[CheckedCall]
    has_tensors: bool

    @property
    def status(self) -> int:
        """A dump in which nothing could be checked has not passed."""
        found = {call.status for call in self.calls}
        return 2 if "broken" in found else 1 if "failed" in found else 0 if "passed" in found else 2

    @property
    def summary(self) -> str:
        counts = Counter(call.status for call in self.calls)
        listed = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
        advice = '. This dump holds no tensors, only statistics: dump again with "task": "tensor"'
        return f"{len(self.calls):,} call(s): {listed or 'none'}{'' if self.has_tensors else advice}."

    def to_data(self) -> dict[str, Any]:
        head = {"format": "precisionlab-check-calls", "version": 1, "passed": not self.status}
        return head | {"summary": self.summary, "calls": [call._asdict() for call in self.calls]}

    def view(self) -> View:
        left = [(call.name, call.reasons[0]) for call in self.calls if call.status == "not checked"]
        tried = [call for call in self.calls if call.status != "not checked"]
        rows = [(call.name, call.status, call.op, call.max_ulp) for call in tried]
        return View(
            self.title,
            Table(("call", "why"), left, "Not checked"),
            Table(("call", "status", "op", "max_ulp"), rows, "Checked", reasons=[c.reasons for c in tried]),
            summary=[self.summary],
        )


def check_index(index: Index, *, chip: Any, **options: Any) -> CheckedIndex:
    """`options` go to `explain`."""
    calls = [_checked(index, name, chip=chip, **options) for name in index.calls]
    return CheckedIndex(f"Check of {index.path}, as run on {chip.name}", calls, index.has_tensors)


def _checked(index: Index, name: str, **options: Any) -> CheckedCall:
    try:
        kernel, inputs, output = index.known_call(name)
    except LabError as error:
        return CheckedCall(name, "not checked", [str(error)])
    if 0 in output["shape"]:
        return CheckedCall(name, "not checked", ["its output is empty"])
    try:
        array, operands = index.array(output), tuple(map(index.array, inputs))
        if kernel.name in NORMS:
            found = explain({"y": array}, kernel, inputs=operands, **options)["y"]
        else:
            found = explain(array, kernel, inputs=operands, **options)
    except LabError as error:
        status = "not checked" if isinstance(error, Unsupported) else "broken"
        return CheckedCall(name, status, [str(error)], kernel.label)
    status, reasons = ("passed", []) if found.passed else ("failed", [found.summary, *found.failures])
    return CheckedCall(name, status, reasons, kernel.label, found.device.max_ulp, found.to_data())

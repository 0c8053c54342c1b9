"""The tile driver gives the bits of one instruction at a time."""

import numpy as np
import pytest
from large_jobs import as_large, operands_of

import precisionlab as pl
from precisionlab.chip import tiled
from precisionlab.chip.library import FORMULAS
from precisionlab.formats.bits import to_bits
from precisionlab.program.ops import OPS

CHIPS = [pl.Chip(), pl.Chip("ascend910b", intrinsic="toward_zero", saturate=True)]


def both_ways(kernel, chip, *operands):
    """Returns how many instructions the driver did not take."""
    program = kernel.trace(chip, operands).program
    plain = chip.run_program(program, operands)
    with as_large():
        driven = chip.run_program(program, operands)
        plan = tiled.plan_for(program, chip)
    assert driven.evidence == plain.evidence
    for (values, marks), (expected, expected_marks) in zip(
        driven.outputs.values(), plain.outputs.values(), strict=True
    ):
        assert values.dtype == expected.dtype
        assert np.array_equal(to_bits(values), to_bits(expected))
        assert np.array_equal(marks, expected_marks)
    return sum(number not in plan._stages and plan.program[number].computes for number in plan._order)


def some(dtype, arity, count=3000):
    operands = operands_of(
        pl.inputs.edges() + pl.inputs.random_bits(count) + pl.inputs.normal(count), dtype, arity
    )
    return [x[np.linspace(0, x.size - 1, count).astype(int)] for x in operands]


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
def test_each_instruction_and_library_function(chip, dtype):
    special = {"cast", "compare", "select", "reinterpret"}
    calls = {(entry.op, entry.mode) for entry in chip.entries(format=dtype) if entry.result is entry.format}
    tried = 0
    for name, mode in sorted(calls | {(name, None) for name in FORMULAS}, key=str):
        op = OPS.get(name)
        if (
            op is None
            or op.kind != "elementwise"
            or name in special
            or not op.exact
            or (mode and "algo" not in op.options)
        ):
            continue
        options = {"algo": mode} if mode else {}

        @pl.kernel
        def twice(m, a, b, c, name=name, op=op, options=options):
            result = getattr(m, name)(*[a, b, c][: len(op.operands.split())], **options)
            return result, m.select(m.compare(a, b, "lt"), result, m.max(result, result))

        try:
            left = both_ways(twice, chip, *some(dtype, 3))
        except pl.Unsupported:
            continue
        tried += 1
        assert not left or op.library, name
    assert tried or (chip.name, dtype) == ("ascend910b", "bf16")


@pytest.mark.parametrize("mode", ["rint", "trunc", "round"])
@pytest.mark.parametrize("to", ["fp16", "bf16", "int32"])
def test_casts(to, mode):
    kernel = pl.kernel(lambda m, x: m.cast(m.cast(x * 3, to, mode=mode), "fp32") + x)
    both_ways(kernel, CHIPS[0], *some("fp32", 1))


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("length", [1, 5, 64, 200, 700, 5000])
def test_sums_and_maxima(chip, dtype, length):
    @pl.kernel
    def rows(m, x):
        y = x * 0.5
        total = m.reduce_sum(y, keepdims=True)
        return (
            (y - m.reduce_max(y, keepdims=True)) * total,
            total,
            m.whole_reduce_sum(x + x),
            m.block_reduce_min(x * x),
        )

    x = pl.inputs.normal(1, std=100).array(dtype, (3, 3, length))
    x[0, 0, 0], x[0, 1, -1], x[1, 0] = np.nan, np.inf, -0.0
    assert not both_ways(rows, chip, x)


MOVES = {
    "rows in reverse": lambda m, x: x[::-1],
    "columns in reverse": lambda m, x: x[..., ::-1],
    "every other": lambda m, x: x[:, :, 1::2],
    "one column": lambda m, x: x[:, 2, None],
    "one row": lambda m, x: m.broadcast(x[1][None], x.shape),
    "chosen": lambda m, x: x[[3, 2, 1, 0]],
    "outer axes swapped": lambda m, x: m.transpose(x, (1, 0, 2)),
    "inner axes swapped": lambda m, x: m.transpose(x, (0, 2, 1)),
    "reshaped": lambda m, x: m.reshape(x, (8, 2, 32)),
    "rows taken": lambda m, x: m.take(x, [1, 1, 0, 2], 0),
    "columns taken": lambda m, x: m.take(x, [[1, 1], [0, 31]], -1),
    "joined": lambda m, x: m.concat([x[..., 20:], x * 2, x[..., :1]], -1),
    "stacked": lambda m, x: m.concat([x[2:], x[:2]], 0),
    "padded": lambda m, x: m.pad(x, [(0, 0), (1, 0), (3, 9)]),
    "padded with rows": lambda m, x: m.pad(x[1:], [(1, 0), (0, 0), (0, 0)]),
    "partly undefined": lambda m, x: m.undefined(x, np.arange(32) > 20),
}


@pytest.mark.parametrize("move", MOVES)
def test_moves(move):
    x = pl.inputs.normal(1).array("fp32", (4, 4, 32))
    both_ways(pl.kernel(lambda m, x: MOVES[move](m, x * x + x) * 3 + 1), CHIPS[0], x)


@pytest.mark.parametrize("unread", [lambda m, x: m.exp(x[0, 0]), lambda m, x: m.cumsum(m.exp(x[0]))[::-1]])
def test_a_step_that_nothing_reads_has_the_same_evidence(unread):
    x = pl.inputs.normal(1).array("fp32", (4, 1))
    both_ways(pl.kernel(lambda m, x: (unread(m, x), x + x)[1]), CHIPS[0], x)


def test_a_tile_with_a_hard_case_is_done_in_python():
    x = pl.inputs.uniform(1, 9, 1).array("fp32", (7000,))
    x[[5, 3000, 6999]] = float.fromhex("0x1.2f1fd6p+3")  # float64 cannot tell how its logarithm rounds
    assert not both_ways(pl.kernel(lambda m, x: m.ln(x) - 2), CHIPS[0], x)
    assert not both_ways(pl.kernel(lambda m, x: m.reduce_sum(m.ln(x) - 2)), CHIPS[0], x[:6].reshape(3, 2))

"""The compiled passes over a long dump give what the plain code gives."""

import ml_dtypes
import numpy as np
import pytest
from large_jobs import damaged

import precisionlab as pl
from precisionlab.formats.format import format_of
from precisionlab.run import layouts
from precisionlab.scoring.outputs import Output
from precisionlab.tools.explain import classify
from precisionlab.tools.explain.causes import Judge
from precisionlab.tools.standards import rules
from precisionlab.tools.standards.judging import Measurer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BF16 = ml_dtypes.bfloat16
SIZE = 4_000


def spread(rng, dtype, binades):
    least, most = np.log2(
        [float(ml_dtypes.finfo(dtype).smallest_subnormal), float(ml_dtypes.finfo(dtype).max)]
    )
    return rng.standard_normal(SIZE) * 2 ** rng.uniform(max(least, -binades), min(most, binades), SIZE)


def figures_of(standards, output, golden, peer, **options):
    """In two blocks, of which the first is whole tiles."""
    measurer = Measurer(standards, **options)
    for block in (slice(2048), slice(2048, None)):
        measurer.add(output.at(block), golden[block], peer[block], None)
    return measurer.figures()


@pytest.mark.parametrize("binades", [1, 4, 200])
@pytest.mark.parametrize("wrong", ["few", "all", "wild"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_the_figures_of_the_standards(dtype, wrong, binades):
    rng = np.random.default_rng(binades)
    exact = spread(rng, dtype, binades) if binades > 1 else rng.uniform(1, 2, SIZE)
    off = 1 + rng.standard_normal((2, SIZE)) * 2 ** rng.uniform(-26, -4, (2, SIZE))
    device, peer = (exact * np.where(rng.random(SIZE) < (1 if wrong == "all" else 0.1), off, 1)).astype(dtype)
    if wrong == "wild":
        device, peer = damaged(device), damaged(peer, 1)
        exact[::50], exact[1::50] = 0.0, -0.0
    marks = (rng.random(SIZE) < 0.02).astype(np.uint8) * rng.integers(1, 3, SIZE, np.uint8)
    output = Output(device, start=7, marks=marks if binades == 4 else None)
    standards = rules.usual_standards(format_of(device))
    for golden in (exact, exact.astype(np.float32), exact.astype(dtype)):
        plain, fused = (
            figures_of(standards, output, golden, peer, saturate=binades == 200, large=large)
            for large in (False, True)
        )
        assert fused.keys() == plain.keys()
        for name, want in plain.items():
            got, about = fused[name], f"{name}, against {golden.dtype}"
            assert got.elements == want.elements, about
            np.testing.assert_allclose(float(got.total), float(want.total), 1e-12, err_msg=about)
            if name == "ttk:summed_in_fp32":  # it says nothing of any element
                continue
            np.testing.assert_equal(got[2:] if want.peak else got.peak, want[2:] if want.peak else 0, about)


def both_ways(monkeypatch, device, subject, **arguments):
    """In many blocks, with the survey and without. Returns the share that the first had to replay."""
    monkeypatch.setattr(layouts, "BLOCK", 2048)
    monkeypatch.setattr(layouts, "LONG", 0)
    replayed, device_causes = [], Judge.device_causes

    def counted(judge, replays, places, *rest):
        replayed.append(places.size)
        return device_causes(judge, replays, places, *rest)

    monkeypatch.setattr(Judge, "device_causes", counted)
    surveyed = pl.explain(device, subject, threads=1, **arguments)
    share = sum(replayed) / max(surveyed.device.misrounded, 1)
    monkeypatch.setattr(classify, "FORMATS", ())
    plain = pl.explain(device, subject, threads=1, **arguments)
    np.testing.assert_equal(surveyed.to_data(), plain.to_data())
    np.testing.assert_equal(surveyed._labels(), plain._labels())
    np.testing.assert_equal(surveyed._evidence.classified.bins, plain._evidence.classified.bins)
    return share


def lone_instructions():
    for chip in ("ascend950", "ascend910b"):
        entries = pl.Chip(chip).entries()
        modelled = [e for e in entries if e.evidence == "modelled" and e.bound_steps and e.form == "count"]
        # Modes that name one algorithm are alike.
        distinct = {(e.op, e.format, e.algorithm, e.flushes): e for e in modelled}
        yield from ((chip, e.op, e.format.name, e.mode) for e in distinct.values())


@pytest.mark.parametrize(("chip", "op", "dtype", "algo"), list(lone_instructions()))
def test_the_causes_in_a_lone_instruction(monkeypatch, chip, op, dtype, algo):
    rng, kind = np.random.default_rng(0), {"fp32": np.float32, "fp16": np.float16}[dtype]
    inputs = [np.where(rng.random(SIZE) < 0.5, spread(rng, kind, 3), spread(rng, kind, 200)) for _ in "ab"]
    inputs = tuple(x.astype(kind) for x in inputs[: 1 + (op == "div")])
    subject = pl.op(op, **({"algo": algo} if chip == "ascend950" else {}))
    device = subject(pl.Chip(chip, intrinsic="away", saturate=False), *inputs)
    golden = pl.correctly_rounded(op, *inputs)
    device[::3], golden[::5] = damaged(golden)[::3], damaged(golden, 1)[::5]
    both_ways(monkeypatch, device, subject, inputs=inputs, golden=golden, chip=chip)


@pytest.mark.parametrize("golden_type", [None, np.float32, np.float64])
def test_few_errors_of_one_step_are_replayed(monkeypatch, golden_type):
    a, b = np.random.default_rng(0).standard_normal((2, 6 * SIZE), np.float32)
    golden = golden_type and a.astype(golden_type) * (1 / b)
    device = pl.Chip(intrinsic="toward_zero").div(a, b)
    assert both_ways(monkeypatch, device, "div", inputs=(a, b), golden=golden) < 0.1


@pl.kernel
def log_of_share(m, x, y):
    """It flushes, overflows and cancels, each at an inner step."""
    return m.add(m.ln(m.div(m.exp(x), m.add(m.mul(y, y), 1e-6))), y)


@pytest.mark.parametrize("intrinsic", ["rate_matched", "away"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_causes_in_a_users_kernel(monkeypatch, dtype, intrinsic):
    rng, chip = np.random.default_rng(0), pl.Chip(intrinsic=intrinsic)
    x, y = rng.standard_normal((2, 3 * SIZE)) * rng.choice([1, 8, 64], (2, 3 * SIZE))
    inputs = x.astype(dtype), y.astype(dtype)
    device = log_of_share(chip, *inputs)
    device[::40] = damaged(device)[::40]
    assert both_ways(monkeypatch, device, log_of_share, inputs=inputs, chip=chip) < 0.9


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
@pytest.mark.parametrize("name", ["sigmoid", "softmax"])
def test_the_causes_in_longer_kernels(monkeypatch, name, dtype):
    x = (8 * np.random.default_rng(0).standard_normal((48, 64))).astype(dtype)
    device = pl.op(name)(pl.Chip(intrinsic="away"), x.astype(np.float32)).astype(dtype)
    both_ways(monkeypatch, device, name, inputs=(x,), golden=damaged(pl.correctly_rounded(name, x)))


@pytest.mark.parametrize("scale", [np.float32(0.3), np.linspace(0, 1, 100, dtype=np.float32)], ids=np.ndim)
def test_a_step_on_a_broadcast_input(monkeypatch, scale):
    scaled, chip = pl.kernel(lambda m, x, y: m.div(x, m.exp(y))), pl.Chip(intrinsic="away")
    inputs = np.random.default_rng(0).uniform(1, 2, (120, 100)).astype(np.float32), scale
    assert both_ways(monkeypatch, scaled(chip, *inputs), scaled, inputs=inputs, chip=chip) < 0.9


@pytest.mark.parametrize(("top", "bottom"), [(0, 1), (1, 2), (2, 1)])
def test_a_flush_that_the_device_missed_fails_at_any_operand(monkeypatch, top, bottom):
    """The device is a step off everywhere, and a few of its divisors are subnormal: those must give inf."""
    quotient = pl.kernel(lambda m, x, y, z: m.div((x, y, z)[top], (x, y, z)[bottom]))
    inputs = tuple(np.random.default_rng(0).uniform(0.5, 1, (3, 3 * SIZE)).astype(np.float32))
    inputs[bottom][-50::7] = 1e-38
    device = np.nextafter(inputs[top] / inputs[bottom], np.float32(0))
    assert both_ways(monkeypatch, device, quotient, inputs=inputs) < 0.5


def test_a_step_from_another_reference_is_not_within_the_kernels_bound(monkeypatch):
    @pl.kernel
    def quotient(m, x, y, *, scale=None):
        return m.div(x, y) if scale is None else m.div(x, y) * scale

    a, b = np.random.default_rng(0).uniform(1, 2, (2, 3 * SIZE)).astype(np.float32)
    device, scale = np.nextafter(a / b, np.float32(0)), 1 + 2**-23
    device[-50:] = np.nextafter(a / b * np.float32(scale), np.float32(9))[-50:]
    both_ways(monkeypatch, device, quotient, inputs=(a, b), reference=quotient.bind(scale=scale))

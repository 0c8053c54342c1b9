"""`pl.golden` serves wherever a reference does, and says that it is not certified."""

import functools

import ml_dtypes
import numpy as np
import pytest
from suite_tools import lab, lab_json, run, write

import precisionlab as pl

RNG = np.random.default_rng(0)
X, W = (RNG.standard_normal(shape).astype(np.float32) for shape in ((6, 40), (40,)))


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pl.kernel
def norm(m, x, w, *, eps=1e-3):
    rstd = 1 / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps)
    return {"y": x * rstd * w, "rstd": rstd}


def norm_golden(x, w, eps=1e-3):
    rstd = (np.mean(x**2, -1, keepdims=True) + eps) ** -0.5
    return x * rstd * w, rstd


def same_figures(a, b):
    assert (a.digest, a.classes, a.max_steps) == (b.digest, b.classes, b.max_steps)
    assert a.max_ulp == pytest.approx(b.max_ulp, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "function", "settings"),
    [
        ("softmax", softmax, {"inputs": (X,)}),
        ("sigmoid", sigmoid, {"inputs": (X,)}),
        ("exp", np.exp, {"inputs": pl.inputs.uniform(-5, 5, 300_000), "dtype": "fp16", "threads": 2}),
    ],
)
def test_it_gives_the_figures_of_the_certified_reference(name, function, settings):
    found, certified = pl.sweep(name, reference=pl.golden(function), **settings), pl.sweep(name, **settings)
    same_figures(found, certified)
    assert found.setup.elementwise == certified.setup.elementwise
    assert not found.certified
    assert "not certified" in repr(found)


def test_a_dump_is_elementwise_only_if_the_golden_is():
    for function, elementwise in ((sigmoid, True), (softmax, False), (lambda x: x / abs(x).max(), False)):
        result = pl.measure(function(X), reference=pl.golden(function), inputs=(X,))
        assert (result.setup.elementwise, result.max_ulp < 9) == (elementwise, True)
    with pytest.raises(pl.LabError, match="not elementwise"):
        pl.sweep("exp", reference=pl.golden(softmax), inputs=pl.inputs.normal(0, 1, 99), dtype="fp32")


def test_stored_values_need_no_inputs_and_must_line_up():
    stored, y = pl.golden(softmax(X.astype(np.float64))), softmax(X)
    same_figures(pl.measure(y, reference=stored), pl.measure(y, reference="softmax", inputs=(X,)))
    with pytest.raises(pl.LabError, match="shape"):
        pl.measure(y.T, reference=stored)
    with pytest.raises(pl.LabError, match="given arrays"):
        pl.sweep("exp", reference=stored, inputs=pl.inputs.edges(), dtype="fp32")
    with pytest.raises(pl.LabError, match=r"pl\.golden\(array\)"):
        pl.measure(y, reference=y, inputs=(X,))
    assert "fit fp32" in repr(pl.measure(y, reference=pl.golden(y)))
    assert "fit fp32" not in repr(pl.measure(y, reference=stored))


def test_it_takes_the_subjects_options_unless_it_has_its_own():
    subject, sweep = norm.bind(eps=0.5), functools.partial(pl.sweep, inputs=(X, W))
    declared = pl.kernel(norm.function, reference=pl.golden(norm_golden)).bind(eps=0.5)
    for found in (sweep(subject, reference=pl.golden(norm_golden)), sweep(declared)):
        for name, certified in sweep(subject).items():
            same_figures(found[name], certified)
    for own in (pl.golden(norm_golden, eps=2.0), pl.golden(functools.partial(norm_golden, eps=2.0))):
        assert sweep(subject, reference=own)["y"].rel_l2 > 0.1
    assert list(sweep(norm, reference=pl.golden(lambda x, w: {"rstd": norm_golden(x, w)[1]}))) == ["rstd"]


def test_every_tool_takes_it():
    for name, function in (("sigmoid", sigmoid), ("softmax", softmax)):
        y, wide = pl.op(name)(pl.Chip(), X), function(X.astype(np.float64))
        for golden in (pl.golden(function), pl.golden(wide)):
            given = {"inputs": (X,), "reference": golden}
            assert pl.verify(name, name, **given).verdict == "bit-identical"
            assert list(pl.blame(name, **given).op) == list(pl.blame(name, inputs=(X,)).op)
            assert pl.advise(name, max_ulp=50, **given).feasible
            assert "not certified" in repr(explained := pl.explain(y, name, **given))
            assert explained.passed
            assert np.array_equal(pl.correctly_rounded(golden, X), wide.astype(np.float32))
            with pytest.raises(AssertionError, match="not certified"):
                pl.testing.assert_ulp(y, **given)


def test_an_edited_golden_does_not_resume(tmp_path):
    given = {"inputs": (X,), "resume": tmp_path}
    errors = [pl.sweep("exp", reference=pl.golden(lambda x, k=k: k * np.exp(x)), **given) for k in (1, 2)]
    assert errors[0].rel_l2 < 1e-6 < errors[1].rel_l2


def test_it_travels_to_dask_workers():
    distributed = pytest.importorskip("distributed")
    given = {"inputs": pl.inputs.uniform(-5, 5, 999), "dtype": "fp32", "reference": pl.golden(sigmoid)}
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    with distributed.Client(scheduler_kwargs={"dashboard": False}, **local) as client:
        same_figures(pl.sweep("sigmoid", client=client, **given), pl.sweep("sigmoid", **given))


def test_torch_goldens_get_float64_tensors():
    torch = pytest.importorskip("torch")
    layer, x = torch.nn.Linear(40, 3), X.astype(ml_dtypes.bfloat16)
    found = pl.measure(layer(torch.from_numpy(X)), reference=pl.golden(layer), inputs=(X,))
    assert (0 < found.rel_l2 < 1e-6, layer.weight.dtype) == (True, torch.float32)
    y = torch.erf(pl.to_torch(x))
    same_figures(
        *(pl.measure(y, reference=r, inputs=(x,)) for r in (pl.golden(torch.erf, torch=True), "erf"))
    )


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float16", "int32", "bool"])
def test_to_torch_keeps_type_and_values(name):
    torch = pytest.importorskip("torch")
    for array in (X.astype(name).T, X.astype(name)[0, 0], X.astype(name)[:0]):
        tensor = pl.to_torch(array)
        assert (tensor.dtype, tensor.shape) == (getattr(torch, name), array.shape)
        assert np.array_equal(tensor.double().numpy(), array.astype(np.float64))
    with pytest.raises(pl.LabError, match="no type for hif8"):
        pl.to_torch(pl.Chip("ieee").cast(X, "hif8"))


def test_on_the_command_line_and_in_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("g.py", "import numpy as np\ndef f(x):\n    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)\n")
    for name, array in (("x", X), ("y", pl.Chip().softmax(X)), ("want", softmax(X.astype(np.float64)))):
        np.save(name, array)
    certified = lab_json("sweep", "softmax", "--input", "x.npy")
    for flags in (["--reference", "g.py:f", "--reference-as", "NumPy64"], ["--reference", "want.npy"]):
        found = lab_json("sweep", "softmax", "--input", "x.npy", *flags)
        assert (found["misrounded"], found["certified"]) == (certified["misrounded"], False)
        assert "not certified" in lab("check", "y.npy", "--op", "softmax", "--input", "x.npy", *flags).output
        lab("verify", "softmax", "g.py:f", "--subject-as", "numpy64", "--input", "x.npy", *flags)
    assert (
        "--reference-as"
        in lab("sweep", "softmax", "--input", "x.npy", "--reference", "g.py:f", status=2).output
    )
    suite = '[[case]]\nname = "s"\nsubject = "softmax"\nreference = "want.npy"\ninputs = [{ file = "x.npy" }]'
    run(suite)
    assert "1 case(s) are not certified" in lab("run", "suite.toml", "--out", "out").output
    for flags, is_trusted in (([], False), (["--reference", "numpy:exp", "--reference-as", "numpy64"], True)):
        assert ("not certified" in lab("eval", "exp", "1", *flags).output) == is_trusted
    lab("accept", "out/results.json", "baseline.json", "--reason", "first")
    run(suite, "--baseline", "baseline.json")
    np.save("want", softmax(2.0 * X.astype(np.float64)))
    run(suite, "--baseline", "baseline.json", status=1)

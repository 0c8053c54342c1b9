import pickle
import warnings

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import precisionlab as pl
from precisionlab.io import binary
from precisionlab.io.loading import read

BF16 = ml_dtypes.bfloat16
VALUES = np.random.default_rng(0).standard_normal((8, 512))


def same(a, b):
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()


@pytest.fixture(params=["read", "mapped"], autouse=True)
def _both_ways(request, monkeypatch):
    if request.param == "mapped":
        monkeypatch.setattr(binary, "MAPPED_FROM", 1)


@pytest.mark.parametrize(("name", "dtype"), [("fp32", np.float32), ("half", np.float16), ("BF16", BF16)])
def test_raw_bytes(tmp_path, name, dtype):
    array = VALUES.astype(dtype)
    array.tofile(tmp_path / "x.bin")
    with warnings.catch_warnings(action="error"):
        assert same(pl.load(tmp_path / "x.bin", dtype=name, shape=(8, -1)), array)
    assert same(pl.load(tmp_path / "x.bin", dtype=dtype, shape="8x512"), array)


def test_large_files_are_mapped(tmp_path):
    np.save(tmp_path / "x.npy", VALUES.astype(BF16).astype(np.float32))
    array = pl.load(tmp_path / "x.npy", dtype="bf16")
    assert array.flags.writeable == (binary.MAPPED_FROM > 1)


@pytest.mark.parametrize("saved", ["void", "uint16", "int16", "fp32", "fortran", "big-endian"])
def test_bf16_in_npy(tmp_path, saved):
    array = VALUES.astype(BF16)
    wide = array.astype(np.float32)
    forms = {
        "void": array,
        "fp32": wide,
        "fortran": np.asfortranarray(wide),
        "big-endian": wide.astype(">f4"),
    }
    np.save(tmp_path / "x.npy", forms[saved] if saved in forms else array.view(saved))
    assert same(pl.load(tmp_path / "x.npy", dtype="bf16"), array)


def test_containers(tmp_path):
    tensors = {"a": VALUES.astype(np.float16), "b": VALUES.astype(BF16), "n": np.arange(3)}
    np.savez_compressed(tmp_path / "x.npz", **tensors)
    save_file(tensors, tmp_path / "x.safetensors")
    for file in ("x.npz", "x.safetensors"):
        for key, array in tensors.items():
            assert same(pl.load(tmp_path / file, key=key, dtype=array.dtype), array)
        with pytest.raises(pl.LabError, match="3 tensors; choose one with key"):
            pl.load(tmp_path / file)


def test_torch_files(tmp_path):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(VALUES).to(torch.bfloat16).T[3:, ::2]
    torch.save({"layer": {"weight": tensor}, "step": 3}, tmp_path / "x.pt")
    assert np.array_equal(pl.load(tmp_path / "x.pt").astype(np.float32), tensor.float().numpy())
    (tmp_path / "short.pt").write_bytes((tmp_path / "x.pt").read_bytes()[:900])
    with pytest.raises(pl.LabError, match="cut short"):
        pl.load(tmp_path / "short.pt")


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["x.pt", "x.npy", "x.npz", "x.pkl", "pickle.npy"])
def test_pickles_never_run(tmp_path, name):
    trap, path = MakesAFile(tmp_path / "ran"), tmp_path / name
    if name == "x.pt":
        pytest.importorskip("torch").save(trap, path)
    elif name in ("x.npy", "x.npz"):
        (np.save if name == "x.npy" else np.savez)(path, np.array([trap]))
    else:
        path.write_bytes(pickle.dumps(trap))
    with pytest.raises(pl.LabError, match="code"):
        pl.load(path)
    assert not (tmp_path / "ran").exists()


def test_names_and_headers_that_give_the_type(tmp_path):
    array = VALUES.astype(BF16)
    array.tofile(named := tmp_path / "golden_0_bfloat16__shape_8x512.bin")
    (atb := tmp_path / "t.bin").write_bytes(b"$Version=1.0\ndtype=27\ndims=8,512\n$End=1\n" + array.tobytes())
    assert same(pl.load(named), array)
    assert same(pl.load(atb), array)
    assert "bf16 [8, 512], from 8,192 bytes" in read(named).description
    with pytest.warns(UserWarning, match="its name says bf16"):
        pl.load(named, dtype="fp16")


@pytest.mark.parametrize(
    "values", [VALUES, np.random.default_rng(1).uniform(0, 5, 4096)], ids=["normal", "uniform"]
)
@pytest.mark.parametrize("written", [np.float32, np.float16, BF16])
@pytest.mark.parametrize("asked", [np.float32, np.float16, BF16])
def test_bytes_that_look_like_another_type(tmp_path, values, written, asked):
    values.astype(written).tofile(tmp_path / "x.bin")
    doubts = read(tmp_path / "x.bin", dtype=asked).doubts
    name = {np.float32: "fp32", np.float16: "fp16", BF16: "bf16"}[written]
    assert not doubts if written is asked else name in doubts[0].partition("look like")[2]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_unusual_data_raises_no_doubt(tmp_path, dtype):
    rng = np.random.default_rng(2)
    patterns = rng.integers(0, 256, 16384, np.uint8).view(dtype)
    shapes = [np.zeros(999), np.ones(999), np.arange(999), rng.uniform(1, 2, 999), rng.normal(1, 0.02, 999)]
    for values in [patterns, *shapes, 2 ** rng.uniform(-13, 13, 999), np.maximum(VALUES, 0)]:
        values.astype(dtype).tofile(tmp_path / "x.bin")
        assert not read(tmp_path / "x.bin", dtype=dtype).doubts


@pytest.mark.parametrize(
    ("name", "keep", "options", "message"),
    [
        ("x.bin", None, {}, "give dtype"),
        ("x.bin", 1001, {"dtype": "fp32"}, "not a whole number of fp32"),
        ("x.bin", 1000, {"dtype": "fp32", "shape": (8, 512)}, "250 fp32 elements.*needs 4,096.*cut short"),
        ("x.bin", None, {"dtype": "fp32", "shape": (8, 500)}, "padded"),
        ("x.bin", None, {"dtype": "fp32", "shape": "8,a"}, "not a list of sizes"),
        ("x.bin", None, {"dtype": "fp23"}, "did you mean"),
        ("x.npy", 1000, {}, "cut short"),
        ("x.npy", 0, {}, "cut short"),
        ("x.npy", None, {"dtype": "bf16"}, "fp32 values that bf16 cannot hold"),
        ("x.npy", None, {"dtype": "int32"}, "holds fp32, not int32"),
        ("x.npy", None, {"shape": (512, 8)}, r"holds the shape \(8, 512\)"),
        ("x.safetensors", 1000, {}, "cut short"),
        ("absent.npy", None, {}, "No such file"),
    ],
)
def test_refusals(tmp_path, name, keep, options, message):
    array = VALUES.astype(np.float32)
    array.tofile(tmp_path / "x.bin")
    np.save(tmp_path / "x.npy", array)
    save_file({"x": array}, tmp_path / "x.safetensors")
    if keep is not None:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:keep])
    with pytest.raises(pl.LabError, match=message):
        pl.load(tmp_path / name, **options)


def test_e5m2_as_numpy_saves_it(tmp_path):
    array = np.asfortranarray(np.arange(6).reshape(2, 3).astype(ml_dtypes.float8_e5m2))
    np.save(tmp_path / "x.npy", array)
    np.savez_compressed(tmp_path / "x.npz", other=np.ones(2), x=array)
    for loaded in (pl.load(tmp_path / "x.npy"), pl.load(tmp_path / "x.npz", key="x", dtype="fp8_e5m2")):
        assert (loaded.dtype, loaded.tolist()) == (array.dtype, array.tolist())


@pytest.mark.parametrize(("code", "name"), [(29, "FRACTAL_NZ"), (3, "NC1HWC0"), (51, "a blocked or unknown")])
def test_a_blocked_atb_dump_is_refused(tmp_path, code, name):
    (tmp_path / "x.bin").write_bytes(f"dtype=1\nformat={code}\ndims=16,16\n$End=1\n".encode() + bytes(512))
    with pytest.raises(pl.LabError, match=name):
        pl.load(tmp_path / "x.bin")


@pytest.mark.parametrize("value", [65536, -98304])
def test_what_a_host_makes_of_fp16_specials_is_named(tmp_path, value):
    np.save(tmp_path / "x.npy", np.float32([1, value]))
    (tmp_path / "x.txt").write_text(f"1.000000\n{value:f}\n")
    for name in ("x.npy", "x.txt"):
        with pytest.raises(pl.LabError, match="host's conversion"):
            pl.load(tmp_path / name, dtype="fp16")


def test_the_vendors_hif8_type():
    hifloat8 = pytest.importorskip("en_dtypes").hifloat8
    x = np.array([1, 2.5, -384], hifloat8)
    assert pl.Chip().cast(x, "fp32").tolist() == [1, 2.5, -384]
    assert pl.Chip().cast(np.float32(x), hifloat8, "round").tobytes() == x.tobytes()


@pytest.mark.parametrize("descr", ["<f4", "<f1"])
@pytest.mark.parametrize("shape", [f"({10**15},)}}", f"({10**30},)}}", "(1,"])
def test_a_damaged_npy_header(tmp_path, descr, shape):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}".ljust(117) + "\n"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header.encode())
    with pytest.raises(pl.LabError, match="damaged"):
        pl.load(tmp_path / "x.npy")


@pytest.mark.parametrize("dims", ["1" * 200 + "x", f"0,{10**30}"])
def test_a_damaged_atb_header(tmp_path, dims):
    (tmp_path / "x.bin").write_text(f"dtype=0\ndims={dims}\n$End=1\n")
    with pytest.raises(pl.LabError, match="ATB header has"):
        pl.load(tmp_path / "x.bin")


def test_torch_files_without_end(tmp_path):
    torch, loop = pytest.importorskip("torch"), []
    loop.append(loop)
    for content, message in ((loop, "hold themselves"), (torch.zeros(1).expand(10**7, 10**7), "memory")):
        torch.save(content, tmp_path / "x.pt")
        with pytest.raises(pl.LabError, match=message):
            pl.load(tmp_path / "x.pt")

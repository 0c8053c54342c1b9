import json

import ml_dtypes
import numpy as np
import pytest
from suite_tools import lab, lab_json

import precisionlab as pl

A, B = np.arange(1, 9, dtype=np.float32), np.float32([3, 7, 11, 13, 17, 19, 23, 29])


@pytest.fixture
def dump(tmp_path):
    """Writes calls as MindSpore's msprobe does, bf16 widened, as if copied from another machine."""
    (tensors := tmp_path / "dump_tensor_data").mkdir()

    def described(item):
        if not isinstance(item, np.ndarray):
            return {"type": type(item).__name__, "value": item}
        name = f"{len(list(tensors.iterdir()))}.npy"
        np.save(tensors / name, item.astype(np.float32) if item.dtype == ml_dtypes.bfloat16 else item)
        return {"dtype": item.dtype.name.title(), "shape": item.shape, "data_name": name}

    def write(calls):
        data = {
            name: {
                "input_args": list(map(described, arguments)),
                "input_kwargs": {key: described(value) for key, value in keywords.items()},
                "output": [described(output)],
            }
            for name, (arguments, keywords, output) in calls.items()
        }
        (tmp_path / "dump.json").write_text(json.dumps({"dump_data_dir": "/elsewhere", "data": data}))
        return tmp_path / "dump.json"

    return write


def test_known_calls_are_checked_and_the_rest_listed(dump, tmp_path):
    x = (A / 8).astype(ml_dtypes.bfloat16)
    path = dump(
        {
            "Mint.div.0.forward": ([A, B], {}, np.where(A < 7, A / B, 0)),
            "Tensor.__truediv__.0.forward": ([A, B], {}, A / B),
            "Torch.sub.0.forward": ([], {"other": B, "input": A, "alpha": 1}, A - B),
            "Functional.gelu.0.forward": ([x], {"approximate": "tanh"}, pl.correctly_rounded("gelu_tanh", x)),
            "Torch.div.1.forward": ([A, B], {"rounding_mode": "floor"}, A // B),
            "Tensor.__mul__.0.forward": ([A, 0.1], {}, A),
            "Tensor.add_.0.forward": ([np.arange(2), np.arange(2)], {}, np.arange(2)),
            "Torch.topk.0.forward": ([A], {}, A),
            "Module.fc.Linear.forward.0": ([A], {}, A),
        }
    )
    calls = lab_json("check", path, "--html", tmp_path / "page.html", status=1)["calls"]
    assert [call["status"] for call in calls] == ["failed", *["passed"] * 3, *["not checked"] * 5]
    assert calls[0]["explanation"]["causes"]["unexplained"] == 2
    assert "rounding_mode='floor'" in calls[4]["reasons"][0]
    for shown in (lab("check", path, status=1).stdout, (tmp_path / "page.html").read_text()):
        assert "topk is not emulated" in shown
        assert "1 failed, 5 not checked, 3 passed" in shown


def test_limits_and_missing_tensors(dump, tmp_path):
    path = dump({"Torch.div.0.forward": ([A, B], {}, A / B)})
    lab("check", path)
    lab("check", path, "--max-ulp", 0.01, status=1)
    assert "its own calls" in lab("check", path, "--dtype", "fp16", status=2).stderr
    (tmp_path / "dump_tensor_data" / "1.npy").unlink()
    assert "1.npy: No such file" in lab_json("check", path, status=2)["calls"][0]["reasons"][0]
    path.write_text(path.read_text().replace("data_name", "other"))
    assert "holds no tensors" in lab("check", path, status=2).stdout


@pytest.mark.parametrize(("text", "cause"), [('{"data": {', "cut short"), ("[]", "not msprobe's")])
def test_a_damaged_index(tmp_path, text, cause):
    (tmp_path / "dump.json").write_text(text)
    assert cause in lab("check", tmp_path / "dump.json", status=2).stderr
    with pytest.raises(pl.LabError, match="precisionlab check dump"):
        pl.load(tmp_path / "dump.json")


def test_a_tensor_file_still_needs_its_op():
    assert "Missing option '--op'" in lab("check", "y.npy", status=2).stderr


def test_softmax_is_checked_only_where_its_axis_is_known(dump):
    x = A.reshape(2, 2, 2)
    y = pl.correctly_rounded("softmax", x)
    calls = {
        "Functional.softmax.0.forward": ([x, -1, 3, None], {}, y),
        "Functional.softmax.1.forward": ([x, None, 3, None], {}, y),
        "Functional.softmax.2.forward": ([x], {}, y),
    }
    shown = lab("check", dump(calls)).stdout
    assert "1 passed" in shown
    assert shown.count("does not say which axis") == 2


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp32"])
def test_products_of_matrices(dump, dtype):
    shapes = (2, 3, 64), (5, 64), (5,)
    x, weight, bias = (pl.inputs.normal(1, seed=n).array(dtype, shape) for n, shape in enumerate(shapes))
    product = x.astype(np.float32) @ weight.astype(np.float32).T
    plain, biased = (own.astype(x.dtype) for own in (product, product + bias.astype(np.float32)))
    path = dump(
        {
            "Tensor.__matmul__.0.forward": ([x, weight.T], {}, plain),
            "Functional.linear.0.forward": ([x, weight, None], {}, plain),
            "Functional.linear.1.forward": ([x], {"bias": bias, "weight": weight}, biased),
            "Functional.linear.2.forward": ([x, weight, bias], {}, plain),
            "Torch.matmul.0.forward": ([x, weight[0]], {}, plain[..., 0]),
        }
    )
    calls = lab_json("check", path, status=1)["calls"]
    assert [call["status"] for call in calls] == [*["passed"] * 3, "failed", "not checked"]


def test_norms(dump):
    x, weight = np.float16([A, B]), np.float16(B / 8)
    wide = x.astype(np.float64)
    layer = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 0.5)
    rms = np.float16(wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 0.5) * weight)
    calls = {
        "Functional.layer_norm.0.forward": ([x, [8], None, None, 0.5], {}, np.float16(layer)),
        "Torch.layer_norm.0.forward": (
            [x, [8]],
            {"bias": x[0], "weight": weight, "eps": 0.5},
            np.float16(layer * weight + A),
        ),
        "NPU.npu_rms_norm.0.forward": ([x, weight], {"epsilon": 0.5}, rms),
        "NPU.npu_rms_norm.1.forward": ([x, weight], {}, rms),
        "Functional.layer_norm.1.forward": ([x, [8], None, weight], {}, x),
        "Functional.layer_norm.2.forward": ([x, [2, 8]], {}, x),
    }
    found = lab_json("check", dump(calls), status=1)["calls"]
    assert [call["status"] for call in found] == [*["passed"] * 3, "failed", *["not checked"] * 2]


@pytest.mark.parametrize("damage", [{"shape": [[8], 2]}, {"data_name": "a\0b"}])
def test_a_damaged_entry_breaks_only_its_call(dump, damage):
    path = dump({f"Torch.abs.{n}.forward": ([A], {}, A) for n in range(2)})
    content = json.loads(path.read_text())
    content["data"]["Torch.abs.0.forward"]["output"][0] |= damage
    path.write_text(json.dumps(content))
    assert [call["status"] for call in lab_json("check", path, status=2)["calls"]] == ["broken", "passed"]


def test_the_page_overwrites_no_tensor(dump, tmp_path):
    path, tensor = dump({"Torch.abs.0.forward": ([A], {}, A)}), tmp_path / "dump_tensor_data" / "0.npy"
    lab("check", path, "--html", tensor, status=2)
    assert np.load(tensor).tolist() == A.tolist()

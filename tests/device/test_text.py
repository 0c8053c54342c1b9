import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import precisionlab as pl

TABLE = [[1.5, -2.25], [300, 0.125]]


def load(tmp_path, content, name="x.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return pl.load(tmp_path / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2.25\n300,0.125",
        "\ufeffa,b\r\n1.5,-2.25\r\n\r\n300,0.125\r\n,,\r\n",
        "Run 7 of 2024\n\na;b\n1,5;-2,25\n300;0,125\n",
        "# saved by NumPy\n1.5e0  -2.25\n  3e2 .125\n",
        '"1.5"\t"−2.25"\t\n"+300"\t"0.125"\t\n',
        ",a,b\n,1.5,-2.25\n,300,0.125\n",
        "0x3E00, 0xc080\n0x5CB0, 0x1p-3\n",
        "```csv\n１．５，-2.25\n300,0.125\n```\n",
        "[[1.5, -2.25],\n [300, 0.125]]\n",
        pd.DataFrame(TABLE).to_csv(),
        pd.DataFrame(TABLE, columns=["a", "b"]).to_csv(),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert load(tmp_path, text, dtype="fp16").tolist() == TABLE


def test_columns_rows_and_specials(tmp_path):
    assert load(tmp_path, "name,Out\nfirst,2\nsecond,4\n", dtype="fp32", key="out").tolist() == [2, 4]
    assert load(tmp_path, "1,2,3\n4,5\n", dtype="int64").tolist() == [1, 2, 3, 4, 5]
    assert load(tmp_path, "1.200,5;0,5\n", dtype="fp32").tolist() == [1200.5, 0.5]
    with pytest.warns(UserWarning, match="could be decimal commas"):
        load(tmp_path, "1,5\n-2,25\n", dtype="fp32")
    specials = load(tmp_path, "-0\n-Inf\nNaN\n", dtype="bf16")
    assert specials.view(np.uint16).tolist() == [0x8000, 0xFF80, 0x7FFF]


def test_rows_that_may_not_be_what_they_seem(tmp_path):
    with pytest.warns(UserWarning, match="column numbers.*read as a header"):
        assert load(tmp_path, pd.DataFrame(TABLE).to_csv(index=False), dtype="fp16").tolist() == TABLE
    with pytest.warns(UserWarning, match="column numbers.*read as values"):
        assert load(tmp_path, "0,1,2\n3,4,5\n", dtype="int32").shape == (2, 3)
    with pytest.warns(UserWarning, match="line 2 has only separators"):
        assert load(tmp_path, "a,b\n,\n1.5,2.5\n", dtype="fp16").tolist() == [1.5, 2.5]
    assert np.isnan(load(tmp_path, "-nan(ind)\n1\nnan(snan)\n", dtype="fp32")).tolist() == [True, False, True]


def test_decimals_round_once(tmp_path):
    above_a_tie = "1.00390625000000000000000001"
    assert load(tmp_path, above_a_tie, dtype="bf16").view(np.uint16).tolist() == [0x3F81]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.5,2\n3\n4,5\n", "line 2 has 1 number"),
        ("1.5,,2\n", "line 1: a cell is empty"),
        ("1.5\nN/A\n2\n", "line 2: 'N/A' is not a number"),
        ("x,y\nn/a,2\n3,4.5\n", "line 2: 'n/a'"),
        ("#DIV/0!\n3\n", "line 1: '#DIV/0!'"),
        ("3\n#N/A\n4\n", "line 2: '#N/A'"),
        ("about 1.5\n3\n", "line 1: 'about'"),
        ('1.5\n""\n3\n', "line 2: a cell is empty"),
        ("1,234;5\n", "decimals or thousands"),
        ("1,05\n2,5\n", "decimal comma"),
        ("70000\n", "beyond the range of fp16"),
        ("3F800000\n40000000\n", "line 1: .* with 0x"),
        ("3E800000\n40000000\n", "3E800000 is beyond the range"),
        ("1.#INF\n2\n", "line 1: '1.#INF'"),
        (
            pd.DataFrame([[1, 2], [np.nan] * 2, [3, 4]], columns=["a", "b"]).to_csv(index=False),
            "line 3 has only sep",
        ),
        (pd.Series([1.5, 2]).to_csv(index=False), "line 1 may be values, or the column numbers"),
        ('1,2\n"3,4\n5,6\n', "line 2: a quotation mark"),
        ("a,b\n", "no row of numbers"),
        ("1.5\n".encode("utf-16"), "not UTF-8"),
        ("1.5\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, content, message):
    with pytest.raises(pl.LabError, match=message):
        load(tmp_path, content, dtype="fp16")


LOG = """\
opType=Add, DumpHead: AIV-0, CoreType=AIV, block dim=2
DumpTensor: desc=5, addr=0, data_type=float16, position=UB, dump_size=5
[[1.000000, -0.333252,
[WARNING] shape is larger than dump_size 5
2.500000],
[inf, 65504.000000, -]]
DumpTensor: desc=6, addr=20, data_type=DT_FLOAT, position=UB
[1.333333, 20.000000]
DumpTensor: desc=5, addr=0, data_type=float16, position=UB, dump_size=1
[7.000000]
"""


def test_dump_tensor(tmp_path):
    array = load(tmp_path, LOG, "run.log", key=5)
    assert array.tobytes() == np.float16([1, -1 / 3, 2.5, np.inf, 65504, 7]).tobytes()
    with pytest.warns(UserWarning, match="1 of its 2 numbers.*first is 1.333333"):
        load(tmp_path, LOG, "run.log", key=6)
    with pytest.warns(UserWarning, match="dump_size=2, but 1"):
        load(tmp_path, LOG.replace("dump_size=1", "dump_size=2"), "run.log", key=5)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LOG, {}, "choose one with key=: 5, 6"),
        (LOG, {"key": 5, "dtype": "bf16"}, "holds fp16, not bf16"),
        (LOG[:-3], {"key": 5}, "cut short"),
        (LOG.replace("-0.333252,", "-0.333252, 1.x, 3,"), {"key": 5}, "line 3: '1.x'"),
        (LOG.replace("1.000000, -0.333252", "1,000000; -0,333252"), {"key": 5}, "decimal comma"),
    ],
)
def test_dump_tensor_refusals(tmp_path, content, options, message):
    with pytest.raises(pl.LabError, match=message):
        load(tmp_path, content, "run.log", **options)


@pytest.mark.parametrize(("dtype", "safe_from"), [(np.float16, 2.0**-8), (ml_dtypes.bfloat16, 2.0**-11)])
def test_six_decimals_fix_all_but_small_16_bit_values(tmp_path, dtype, safe_from):
    values = np.arange(0, 0x7800, 7, dtype=np.uint16).view(dtype)
    large = values[values.astype(float) >= safe_from]
    printed = ["\n".join(f"{value:f}" for value in array.astype(float)) for array in (large, values)]
    assert load(tmp_path, printed[0], dtype=dtype).tobytes() == large.tobytes()
    with pytest.warns(UserWarning, match="each fit several"):
        load(tmp_path, printed[1], dtype=dtype)


def test_a_first_row_with_a_fortran_exponent_is_no_title(tmp_path):
    with pytest.raises(pl.LabError, match="line 1"):
        load(tmp_path, "1.0D+00\n2.0\n", dtype="fp32")


def test_other_ways_to_print_short(tmp_path):
    values = np.float32([1e-4, *np.random.default_rng(0).standard_normal(500)])
    for words, how in (([f"{x:.8g}" for x in values], "8 digits"), (map(str, values.round(4)), "4 decimals")):
        with pytest.warns(UserWarning, match=how):
            load(tmp_path, "\n".join(words), dtype="fp32")
    assert load(tmp_path, "\n".join(map(str, values)), dtype="fp32").tolist() == values.tolist()

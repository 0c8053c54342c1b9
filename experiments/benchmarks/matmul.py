"""A scored matrix product, against the same sweep with the reference's general sums. One thread."""

import math
import statistics

import numpy as np
from timing import in_turns, ratio

import precisionlab as pl
from precisionlab.reference import products

SIZE = 1024
OPERANDS = tuple(np.random.default_rng(0).standard_normal((2, SIZE, SIZE)).astype(np.float16))


def main() -> None:
    results = {}

    def sweep(least_terms: float) -> None:
        products.LEAST_TERMS = least_terms
        results[least_terms] = pl.sweep(pl.op("matmul"), inputs=OPERANDS, threads=1).to_data()

    usual = products.LEAST_TERMS
    seconds = in_turns({"ours": lambda: sweep(usual), "general": lambda: sweep(math.inf)}, rounds=3)
    assert results[usual] == results[math.inf]
    print(
        f"a scored {SIZE}^3 fp16 matmul: {statistics.median(seconds['ours']):.1f} s, "
        f"{ratio(seconds['general'], seconds['ours'])} times as fast as with the general sums"
    )


if __name__ == "__main__":
    main()

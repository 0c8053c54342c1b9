"""Tracing an unchanged torch or NumPy function into a Program. `kernel.py` is the way in.

Both libraries' arrays are views of a `Storage`, so one function may use both. What an operation means,
and how a chip runs it, is written once, in `elementwise.py` and `reductions.py`.
"""

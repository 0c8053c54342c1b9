"""Two ways to write softplus, and a dot product, as an operator engineer might try them."""

import precisionlab as pl


@pl.kernel(reference="softplus")
def softplus_direct(m, x):
    """ln(1 + e^x): adding 1 loses e^x once x is well below zero."""
    return m.ln(m.add(m.exp(x), 1.0))


@pl.kernel(reference="softplus")
def softplus_corrected(m, x):
    """The same, with the logarithm scaled by how much of e^x survived the addition."""
    small = m.exp(x)
    total = m.add(small, 1.0)
    survived = m.sub(total, 1.0)
    corrected = m.mul(m.ln(total), m.div(small, survived))
    return m.select(m.compare(survived, 0.0, "eq"), small, corrected)


@pl.kernel
def dot(m, a, b, *, accumulate="fp32"):
    """With no reference, a kernel is held against itself in exact arithmetic."""
    products = m.mul(m.cast(a, accumulate), m.cast(b, accumulate))
    return m.cast(m.reduce_sum(products), a.format)

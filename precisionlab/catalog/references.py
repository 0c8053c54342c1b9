"""Mathematical functions by name, as kernels for the exact machine."""

from precisionlab.catalog.kernel import Kernel

REFERENCES: dict[str, Kernel] = {
    # A conversion changes no value: what is scored is its rounding.
    "cast": Kernel(lambda m, x: x, name="cast"),
}

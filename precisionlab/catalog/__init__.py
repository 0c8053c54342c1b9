"""Kernels, and the built-in instructions, library functions and operators by name."""

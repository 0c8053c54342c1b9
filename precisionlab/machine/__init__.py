"""The instruction interface that kernels are written against, shared by the chip and the exact machine."""

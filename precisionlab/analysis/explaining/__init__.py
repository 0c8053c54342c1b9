"""The parts of `pl.explain`."""

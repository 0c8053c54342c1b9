"""`pl.layers`: which layer of a torch model suffers most from the chip's arithmetic."""

"""Real functions that no chip has as an instruction, for the named references."""

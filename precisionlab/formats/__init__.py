"""Number formats as data, rounding, and the conversion between bits and values."""

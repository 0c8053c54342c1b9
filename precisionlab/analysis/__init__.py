"""Investigations built on the sweep: verify, blame, advise, explain and their kin."""

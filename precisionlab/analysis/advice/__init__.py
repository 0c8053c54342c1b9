"""The search behind advise."""

"""Suite files, their results, baselines and history."""

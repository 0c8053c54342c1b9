"""Input sets, scoring, mergeable statistics and the sweep."""

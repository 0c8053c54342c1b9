"""Tasks of a fixed, small size, so that a quick sweep has many."""

TASK = 1 << 16


def small_tasks(stream):
    """Stands in for `Stream.tasks`."""
    return ((start, min(start + TASK, stream.size)) for start in range(0, stream.size, TASK))

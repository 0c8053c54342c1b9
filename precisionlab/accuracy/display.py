"""How a Result shows itself in a notebook."""


class Displayed:
    """Mixed into Result."""

"""A sample of a list that is the same every time."""


def spread(items: list[str], at_most: int) -> list[str]:
    """Evenly, from the first on."""
    return items[:: max(1, -(-len(items) // at_most))]

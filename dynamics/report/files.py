"""The names that each command's tables and figures can have, so that a clash is known before any work."""


def named(figures: str, tables: str) -> tuple[str, ...]:
    """The file patterns of figures and tables, whose stems are given with spaces between them."""
    return (*(f"{stem}.png" for stem in figures.split()), *(f"{stem}.csv" for stem in tables.split()))

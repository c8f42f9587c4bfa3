"""This process's place among those that torchrun started."""

import os


def under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1


def leads() -> bool:
    """Say whether this process writes the results: under torchrun, only the first does."""
    return not under_torchrun() or os.environ.get("RANK") == "0"

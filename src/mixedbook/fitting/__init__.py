"""The fitter. It sees arrays only, and every array has a leading replicate axis."""

from importlib import import_module


def warm_up() -> None:
    """Compile the loops, or load them from the cache."""
    import_module(f"{__name__}.solve")

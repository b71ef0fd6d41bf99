"""Fixed, mixed and generalised linear models.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "errors",
    "dataset_info": "data.datasets",
    "dataset_names": "data.datasets",
    "load_dataset": "data.datasets",
    "load": "data.loading",
    "data_file": "data.loading",
    "read_table": "data.files",
    "reading_notes": "data.files",
    "parse_formula": "formula",
    "quote_name": "formula",
    "ModelWarning": "errors",
    "diagnose": "inference.diagnostics",
    "choose_family": "inference.family_choice",
    "effect_sizes": "inference.effect_sizes",
    "adjusted_means": "inference.effect_sizes",
    "ignoring_groups": "inference.pooling",
    "random_term_tests": "inference.random_terms",
    "omitted_slopes": "inference.random_terms",
    "variance_intervals": "simulation.affordable",
    "cluster_intervals": "simulation.affordable",
    "Fit": "models",
    "glm": "models",
    "glmer": "models",
    "lmer": "models",
    "icc": "inference.variance_shares",
    "r2": "inference.variance_shares",
    "model_table": "inference.side_by_side",
    "profile": "inference.intervals",
    "profile_curve": "inference.intervals",
    "wald_intervals": "inference.intervals",
    "anova": "inference.term_tests",
    "marginal_means": "inference.means",
    "Model": "simulation.methods",
    "bootstrap": "simulation.bootstrapping",
    "compare": "simulation.comparison",
    "null_ratios": "simulation.comparison",
    "run_study": "simulation.study",
    "assume": "simulation.assumptions",
    "power": "simulation.planning",
}
_MODULES = {
    "book": "display.book",
    "lessons": "display.lessons",
    "plots": "display.plots",
    "writeup": "display.writeup",
}
__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        value = import_module(f"{__name__}.{_MODULES[name]}")
    elif name in _HOMES:
        value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__

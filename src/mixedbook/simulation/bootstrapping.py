"""`bootstrap`: refitting a model to new data sets made from its own."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, ModelWarning
from mixedbook.formula import Design
from mixedbook.inference.arguments import check_choice, check_fit
from mixedbook.models.build import fit_design
from mixedbook.models.fit import Fit
from mixedbook.simulation.draws import Bootstrap
from mixedbook.simulation.jobs import Results, batch_size, describe_design, stream
from mixedbook.simulation.methods import FAILURES
from mixedbook.simulation.quantities import Quantities
from mixedbook.simulation.refits import Refits, Replicates, Status, refit, refit_designs
from mixedbook.simulation.resampling import Clusters, check_can_draw, with_response
from mixedbook.simulation.runner import Runner

METHODS = ("parametric", "cluster")


def bootstrap(
    fit: Fit,
    replicates: int = 1000,
    seed: int = 0,
    jobs: int = 1,
    method: str | None = None,
    cluster: Any = None,
    statistic: Callable[[Fit], Any] | None = None,
    **running: Any,
) -> Bootstrap:
    """Draws of the coefficients, SDs, correlations and ICCs, and of any `statistic(fit)`.

    The "parametric" method, the default, draws new groups and responses from the fitted model.
    The "cluster" method draws whole groups of the data with replacement: those of the outermost
    factor, or of `cluster`, which is a name or each row's label. `running` takes `chunk_size`,
    `checkpoint`, `scheduler` and `progress`.
    """
    runner = Runner.of(replicates, seed, jobs, running)
    check_fit(fit)
    method = method or METHODS[cluster is not None]
    check_choice("bootstrap method", method, METHODS)
    if method == "parametric":
        if cluster is not None:
            raise InputError("The parametric bootstrap takes no cluster. Use method='cluster'.")
        check_can_draw(fit, " Use the cluster bootstrap.")
    if statistic is not None and not callable(statistic):
        raise InputError("statistic must be a function of a fit, such as mb.r2.")

    quantities = Quantities(fit)
    own = {} if statistic is None else _named_values(statistic(fit))
    clusters = Clusters.of(fit.design, cluster) if method == "cluster" else None
    if own and clusters is not None:
        clusters.label_columns()  # refuses now what would fail in every replicate
    job = _Refitting(fit, quantities, clusters, statistic, tuple(own))
    results = runner.run([job])[0]
    names = [*quantities.names]
    names += [f"statistic: {name}" if name in names else name for name in own]
    result = Bootstrap(
        pd.Series([*quantities.of_fit(), *own.values()], names, name="estimate"),
        pd.DataFrame(results["values"], columns=names).rename_axis("replicate"),
        pd.Series(Status.labels(results["status"]), name="status").rename_axis("replicate"),
        _how(clusters),
        runner.seed,
    )
    for message in _losses(result.draws, len(own)):
        warnings.warn(message, ModelWarning, stacklevel=2)
    return result


@dataclass(frozen=True)
class _Refitting:
    fit: Fit
    quantities: Quantities
    clusters: Clusters | None
    statistic: Callable[[Fit], Any] | None
    own_names: tuple[str, ...]

    @property
    def batch_size(self) -> int:
        return batch_size(self.fit.nobs, 500 if self.clusters is None else 100)

    def describe(self) -> Any:
        clusters = self.clusters and (self.clusters.order, self.clusters.sizes)
        return describe_design(self.fit.design), astuple(self.fit.method), clusters, self.statistic

    def __call__(self, seed: int, first: int, count: int) -> Results:
        fit, clusters, rng = self.fit, self.clusters, stream(seed, first)
        if clusters is None:
            y = fit.population().draw(rng, self.batch_size)[:count]
            refits = refit(Replicates.of_responses(fit.design, y), fit.method)
            values = self.quantities.of(refits)
            return self._results(refits, values, lambda member: with_response(fit, y[member]))
        chosen = rng.integers(len(clusters), size=(count, len(clusters)))
        samples = [clusters.rows(one) for one in chosen]
        designs = [clusters.take(*sample) for sample in samples]
        refits = refit_designs(designs, fit.method)
        values = self.quantities.of(refits, designs)
        return self._results(refits, values, lambda m: clusters.rebuilt(*samples[m], fit.family))

    def _results(
        self, refits: Refits, values: np.ndarray, design: Callable[[int], Design]
    ) -> Results:
        own = np.full((len(values), len(self.own_names)), np.nan)
        if self.statistic is not None:
            for member in np.flatnonzero(refits.status != Status.failed).tolist():
                try:
                    found = self.statistic(fit_design(design(member), self.fit.method))
                except FAILURES:
                    continue
                named = _named_values(found)
                own[member] = [named.get(name, np.nan) for name in self.own_names]
        return {"values": np.hstack([values, own]), "status": refits.status}


def _losses(draws: pd.DataFrame, own: int) -> Iterator[str]:
    lost, of_all = draws.isna().all(axis=1), f"of {len(draws):,} refits"
    if lost.any():
        yield f"{lost.sum():,} {of_all} gave no estimates, and are left out of the intervals."
    if own and (without := draws.iloc[:, -own:].isna().all(axis=1) & ~lost).any():
        yield f"The statistic failed for {without.sum():,} {of_all}, which its intervals omit."


def _named_values(found: Any) -> dict[str, float]:
    try:
        if isinstance(found, Mapping | pd.Series):
            return {str(name): float(value) for name, value in found.items()}
        values = np.asarray(found, float)
    except (TypeError, ValueError):
        values = np.empty((0, 0))
    if found is None or values.ndim > 1:
        raise InputError("statistic must return a number, a vector, a Series or {name: number}.")
    if values.ndim == 0:
        return {"statistic": float(values)}
    return {f"statistic {k + 1}": value for k, value in enumerate(values)}


def _how(clusters: Clusters | None) -> str:
    if clusters is None:
        return "Parametric bootstrap: new groups and responses were drawn from the fitted model."
    text = f"Cluster bootstrap: the {len(clusters):,} groups of {clusters.name} were resampled."
    if crossing := " and ".join(clusters.crossing):
        text += f" Those of {crossing} were not, so the intervals hold for those groups only."
    return text

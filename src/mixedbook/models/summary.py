"""A fit laid out for reading, as text in a terminal and as HTML in Jupyter."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixedbook.models import notes

if TYPE_CHECKING:
    from mixedbook.models.fit import Fit


@dataclass(frozen=True, repr=False)
class Summary:
    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]  # of text
    notes: list[str]

    def __repr__(self) -> str:
        width = max(map(len, self.facts)) + 2
        facts = [
            fill(text, 88, initial_indent=f"{name}:".ljust(width), subsequent_indent=" " * width)
            for name, text in self.facts.items()
        ]
        parts = ["\n".join([fill(self.title, 88), *facts])]
        parts += [f"{name}\n{table.to_string()}" for name, table in self.tables.items()]
        parts += [
            fill(note, 88, initial_indent="* ", subsequent_indent="  ") for note in self.notes
        ]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        facts = "<br>".join(f"<b>{name}:</b> {escape(text)}" for name, text in self.facts.items())
        parts = [f"<p><b>{escape(self.title)}</b><br>{facts}</p>"]
        parts += [f"<p><b>{name}</b></p>{table.to_html()}" for name, table in self.tables.items()]
        parts += [f"<p>{escape(note)}</p>" for note in self.notes]
        # The classes keep Jupyter from reading a $ in a name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def summarise(fit: "Fit") -> Summary:
    kind = "Linear" if fit.family == "gaussian" else "Generalised linear"
    title = f"{kind}{' mixed' if fit.ngroups else ''} model fitted by {notes.estimation(fit)}"
    facts = {"Formula": fit.formula}
    if fit.family != "gaussian":
        details = [fit.family, f"{fit.link} link"]
        details += [f"event {fit.event!r}"] if fit.event is not None else []
        details += [f"shape {fit.shape:.4g}"] if fit.shape else []
        details += [f"dispersion {fit.dispersion:.4g}"] if fit.distribution.quasi else []
        facts["Family"] = ", ".join(details)
    facts["Rows"] = f"{fit.nobs:,}"
    if fit.ngroups:
        counts = ", ".join(f"{name} ({count:,})" for name, count in fit.ngroups.items())
        facts["Groups"] = "; ".join([counts, *notes.structure(fit)])
    if not fit.distribution.quasi:
        name = "REML log-likelihood" if fit.reml else "log-likelihood"
        facts["Fit"] = f"{name} {fit.llf:.3f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}"
    tables = {}
    if not fit.columns.aliased.all():
        tables[f"Fixed effects ({_tests(fit)}, 95% intervals)"] = _fixed(fit)
    if fit.ngroups or fit.family == "gaussian":
        tables["Variance components"] = _random(fit)
    return Summary(title if fit.converged else f"NOT CONVERGED. {title}", facts, tables, fit.notes)


def _tests(fit: "Fit") -> str:
    if not fit.ngroups:
        return "Wald tests"
    return "Satterthwaite t tests" if fit.family == "gaussian" else "Wald tests, between-within df"


def _fixed(fit: "Fit") -> pd.DataFrame:
    table, rows = fit.coefficients.rename_axis(None), []
    for row in table.to_numpy():
        # A row's decimals follow its standard error, which says how many of them mean anything.
        se = row[1]
        spec = f".{max(0, 3 - int(np.floor(np.log10(se))))}f" if 1e-5 < se < 1e7 else ".4g"
        rows.append(list(map(format, row, [spec, spec, ".1f", ".2f", ".2g", spec, spec])))
    text = pd.DataFrame(rows, table.index, table.columns)
    text.loc[table["p_value"] < 1e-300, "p_value"] = "<1e-300"
    return text.mask(table.isna(), "-")


def _random(fit: "Fit") -> pd.DataFrame:
    table = fit.variance_components.set_index(["group", "term"]).map("{:.5g}".format)
    if len(correlations := fit.correlations):
        rows = correlations.groupby(["group", "other"], sort=False)["correlation"]
        joined = rows.agg(lambda values: " ".join(f"{value:.2f}" for value in values))
        table["correlation"] = [joined.get(key, "").replace("nan", "-") for key in table.index]
    return table.rename_axis([None, None])

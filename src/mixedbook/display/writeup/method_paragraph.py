"""A methods paragraph, true to the fit."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from mixedbook.display.templates import Text, join, text
from mixedbook.models import notes

if TYPE_CHECKING:
    from mixedbook.inference.diagnostics import Diagnosis
    from mixedbook.models import Fit

_FAMILIES = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "quasipoisson": "quasi-Poisson",
    "quasibinomial": "quasi-binomial",
}
_CHECKED = {
    "residuals": "their distribution",
    "linearity": "curvature",
    "variance": "unequal variance",
    "dispersion": "overdispersion",
    "zeros": "excess zeros",
}


def family_name(fit: "Fit") -> str:
    return _FAMILIES.get(fit.family, fit.family)


def model_name(fit: "Fit") -> str:
    """Such as "logistic mixed model"."""
    ending = "mixed model" if fit.ngroups else "regression"
    if fit.family == "gaussian":
        return f"linear {ending}"
    if (fit.family, fit.link) == ("binomial", "logit"):
        return f"logistic {ending}"
    link = "complementary log-log" if fit.link == "cloglog" else fit.link
    article = "an" if link == "inverse" else "a"
    return f"{family_name(fit)} {ending} with {article} {link} link"


def methods(
    fit: "Fit",
    diagnosis: "Diagnosis",
    intervals: str = "",
    level: float = 0.95,
    df: str = "satterthwaite",
    weights: str | None = None,
) -> Text:
    """`intervals` says where those of the variance components came from."""
    formula, outcome = fit.design.formula, fit.design.formula.outcome
    response = outcome.label + f" (the event being {fit.event})" * (fit.event is not None)
    if outcome.is_call("cbind"):
        response = f"the proportion of {outcome.parts[0].label}"
    terms = [" × ".join(part.label for part in term.parts) for term in formula.terms]
    parts = [
        text("We analysed {{r}} using a {{name}}.", r=response, name=model_name(fit)),
        text("The fixed effect{{s}} {{terms}}.", s="s were" if len(terms) > 1 else " was")
        if terms
        else text("The only fixed effect was the intercept."),
    ]
    if formula.offsets:
        parts.append(text("The offset was {{o}}.", o=[o.parts[0].label for o in formula.offsets]))
    if weights:
        parts.append(text("Rows were weighted by {{weights}}."))
    if fit.ngroups:
        layout = "".join(f"; {pair}" for pair in notes.structure(fit))
        layout = layout.replace(" is nested in ", " was nested in ").replace(
            " are crossed", " were crossed"
        )
        parts.append(text("The model had {{effects}}{{l}}.", effects=_random(fit), l=layout))
    lost = fit.design.n_read - fit.nobs
    rows = f"all {fit.nobs:,} observations"
    if lost:
        why = (
            "missing values"
            if all(r.startswith("missing") for r in fit.dropped)
            else "missing values or no weight"
        )
        rows = f"{fit.nobs:,} of {fit.design.n_read:,} observations, omitting those with {why}"
    method = (
        "least squares" if fit.family == "gaussian" and not fit.ngroups else notes.estimation(fit)
    )
    method = method.replace("REML", "restricted maximum likelihood (REML)")
    parts.append(text("It was fitted by {{method}} to {{rows}}.", rows=rows))
    parts.append(text("{{t}}", t=_inference(fit, f"{100 * level:g}%", df, intervals)))
    if any(len(term.variables) > 1 for term in formula.terms):
        parts.append(
            text(
                "Any overall effects were contrasts of marginal means, with other "
                "categories weighted as in the data and other numbers at their means."
            )
        )
    parts += [text("{{s}}", s=sentence) for sentence in _irregularities(fit)]
    if checked := [words for name, words in _CHECKED.items() if name in diagnosis.table.index]:
        kind = "Pearson" if fit.distribution.quasi else "quantile"
        parts.append(text("We examined {{k}} residuals for {{c}}.", k=kind, c=checked))
    parts.append(text("The analysis used mixedbook {{v}} in Python.", v=version("mixedbook")))
    return join(parts, " ")


def reference_distribution(fit: "Fit", df: str) -> str:
    """Follows "use" or "used"."""
    if not fit.ngroups:
        estimated = fit.family in ("gaussian", "gamma") or fit.distribution.quasi
        return "the residual degrees of freedom" if estimated else "the normal approximation"
    if fit.family != "gaussian":
        return "between–within degrees of freedom"
    return f"{'Kenward–Roger' if df == 'kenward-roger' else 'Satterthwaite'} degrees of freedom"


def _random(fit: "Fit") -> list[Text]:
    found = []
    for factor in fit.design.factors:
        bars = [bar for bar in fit.design.formula.bars if bar.group.label == factor.name]
        slopes = [term.label for bar in bars for term in bar.terms]
        kinds = [text("intercepts")] * ("Intercept" in factor.names)
        kinds += [text("slopes of {{slopes}}", slopes=slopes)] * bool(slopes)
        joint = (
            "correlated "
            if len(factor.blocks) == 1
            else "uncorrelated " * (max(factor.blocks) == 1)
        )
        joint *= len(factor.names) > 1
        size = f"{factor.name} ({factor.n_levels:,} groups)"
        found.append(text("{{j}}random {{kinds}} for {{size}}", j=joint, size=size))
    return found


def _inference(fit: "Fit", level: str, df: str, intervals: str) -> str:
    said = f"Wald tests (type II for terms) and {level} confidence intervals used "
    said += f"{reference_distribution(fit, df)}."
    if fit.ngroups:
        said += (
            " Random terms were tested by likelihood ratio, allowing for the boundary at zero."
            + f" Intervals for their standard deviations came from {intervals}." * bool(intervals)
        )
    if fit.ngroups and fit.link != "identity":
        said += " Effects are conditional on the random effects."
    return said


def _irregularities(fit: "Fit") -> list[str]:
    return (
        ["The estimated covariance of the random effects was singular."] * fit.singular
        + ["Separation left some coefficients without a finite estimate."] * bool(fit.separated)
        + ["Aliased columns were dropped."] * bool(fit.aliased)
    )

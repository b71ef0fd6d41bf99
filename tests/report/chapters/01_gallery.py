# %% [markdown]
# # A gallery
#
# Every kind of block, with text that a user might bring. @fig-rows, @tbl-wide, @eq-line
# and @sec-awkward-text are here; @ch-card and @card:tbl-calls are not.

# %%
import numpy as np
import pandas as pd

import mixedbook as mb
from mixedbook import book

# %% tags=["parameters"]
data: book.Data = "sleepstudy"  # The table to describe
response = "Reaction"  # The column of measurements
seed = 1  # Seed of the noise [0, inf)
labels = ["plain"]  # Text to put everywhere

# %% [markdown]
# ## Rows
#
# The model has $\mathrm{Var}(u_i) = \tau^2$, $\hat\beta \otimes \Lambda$ and
#
# $$
# \begin{aligned}
# y_{ij} &= \beta_0 + u_i + \varepsilon_{ij}, \\
# \ell(\theta) &= \sum_{i=1}^m \log \int \left( \prod_j f(y_{ij} \mid u) \right)
#   \frac{e^{-u^2 / 2\tau^2}}{\sqrt{2\pi}\,\tau} \, du, \qquad
# \Sigma = \begin{pmatrix} \tau_0^2 & \rho \\ \rho & \tau_1^2 \end{pmatrix}.
# \end{aligned}
# $$
#
# | Model | Reads as |
# |---|---|
# | `y ~ x` | One line, $y = \beta x$ |

# %%
table = mb.load(data)
if response not in table:
    raise mb.InputError(f"There is no column {response!r}.")
mean = table[response].mean()
noise = np.random.default_rng(seed).lognormal(sigma=4, size=(20_000, 2))
figure, (left, right) = book.subplots(1, 2, height=2.4)
left.hist(table[response], color=book.colour("mixed"))
left.set(xlabel=response, title="Rows, σ̂ and χ²")
right.scatter(*noise.T, s=1, color=book.colour("naive"))
right.set(xscale="log", yscale="log", title="Noise")
book.figure("rows", figure, "{{n}} rows.", alt="A histogram and a cloud.", n=len(table))
book.equation("line", r"\bar y = {{mean}}, \quad p = {{tiny:p}}", tiny=4.02e-10)

# %%
wide = pd.DataFrame(noise[:24].reshape(3, 16), index=["a", "b", "c"])
book.table("wide", wide.add_prefix("column "), "Sixteen columns.", note="A note.")
print("printed <b>text</b>")

# %% [markdown]
# ## Awkward text

# %% tags=["prose"]
for label in labels:  # noqa: B007
    book.prose("Prose ⟦{{label}}⟧, *emphasis ⟦{{label}}⟧*, code `⟦{{label}}⟧`.")
    book.prose(r"Maths $\beta_{ {{label}} } + \text{of {{label}}}$.")
    book.prose("{{label}}")
book.prose("### Heading {{labels[0]}}")
book.table("labels", pd.DataFrame({labels[0]: labels, "n": -1}), "Caption {{labels}}.")
figure, axes = book.subplots(height=1 + 0.2 * len(labels))
axes.barh(labels, 1)
book.figure("labels", figure, "Caption {{labels[0]}}.", alt="Bars for {{labels}}.")
book.callout("In practice", "- One {{labels[0]}}\n- Two", tone="practice")
book.finding("The mean of {{response}} is {{mean:.1f}} (@fig-rows).")
book.record(mean=mean, head=table.head(2))
book.reference("Mean", mean, "298.5079", depends_on=["data", "response"])
book.reference("Log of noise", np.log(noise).mean(), "0.00", mc_se=0.02, source="exact")
book.reference("Bug", 0.7, "0.42", source="random_intercepts", differs="It has a bug.")
book.departure("random_intercepts", "The bug is not copied (@tbl-wide).")

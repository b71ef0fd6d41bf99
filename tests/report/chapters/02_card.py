# %% [markdown]
# # A card
#
# See @gallery:fig-rows and [the gallery](@ch-gallery).

# %%
import pandas as pd

from mixedbook import book

# %% tags=["parameters"]
run = "pass"  # A statement to run

# %%
exec(run)

# %%
calls = pd.DataFrame({"Model": ["Linear"], "Call": [book.text("`mb.lmer(f, d)`")]})
book.compact(landscape=True)
book.table("calls", calls, "Calls.")
book.page_break()
book.prose("The second page.")
book.finding("A card has two pages.")

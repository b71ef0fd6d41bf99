"""A DataFrame that prints every column."""

import pandas as pd


class WideTable(pd.DataFrame):
    """In a narrow terminal pandas hides the middle columns, which is where the p-values are."""

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.max_colwidth", None):
            return repr(pd.DataFrame(self))

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.max_colwidth", None, "display.html.use_mathjax", False):
            return pd.DataFrame(self)._repr_html_()

"""Plots of fits and results. Each returns a matplotlib figure, and none fits anything."""

from mixedbook.display.plots.comparisons import p_values as p_values
from mixedbook.display.plots.comparisons import pooling_weights as pooling_weights
from mixedbook.display.plots.counts import counts_by_exposure as counts_by_exposure
from mixedbook.display.plots.counts import mean_variance as mean_variance
from mixedbook.display.plots.counts import shrunken_rates as shrunken_rates
from mixedbook.display.plots.diagnostics import diagnostics as diagnostics
from mixedbook.display.plots.effect_curves import effects as effects
from mixedbook.display.plots.forest_plot import forest as forest
from mixedbook.display.plots.group_panels import trellis as trellis
from mixedbook.display.plots.labels import coefficient_labels as coefficient_labels
from mixedbook.display.plots.line_charts import curves as curves
from mixedbook.display.plots.line_charts import node_paths as node_paths
from mixedbook.display.plots.observed_means import observed as observed
from mixedbook.display.plots.random_effects import caterpillar as caterpillar
from mixedbook.display.plots.random_effects import shrinkage as shrinkage
from mixedbook.display.plots.raw_response import raw_response as raw_response
from mixedbook.display.plots.simulation import power as power
from mixedbook.display.plots.simulation import study as study

"""Plots of fits and results. Each returns a matplotlib figure, and none fits anything."""

from mixedbook.display.plots.diagnostics import diagnostics as diagnostics
from mixedbook.display.plots.group_panels import trellis as trellis
from mixedbook.display.plots.random_effects import caterpillar as caterpillar
from mixedbook.display.plots.random_effects import shrinkage as shrinkage

"""Checks of a fitted model. They return data; `plots.diagnostics` draws them."""

from mixedbook.inference.diagnostics.diagnosis import Diagnosis, diagnose
from mixedbook.inference.diagnostics.verdicts import Check

__all__ = ["Check", "Diagnosis", "diagnose"]

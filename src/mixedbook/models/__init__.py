"""The fitting functions and their results."""

from mixedbook.models.build import glm, glmer, lmer
from mixedbook.models.fit import Fit

__all__ = ["Fit", "glm", "glmer", "lmer"]

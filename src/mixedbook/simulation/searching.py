"""The fewest groups that reach a power, from as few simulations as will do."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

_FIRST_TRY = 20
_RESOLUTION = 0.02  # 1,000 replicates place the answer only to within about 3%
_LONGEST_LEAP = 4


def search_groups(
    power_at: Callable[[int], float], counts: range, target: float, alpha: float
) -> int:
    """The first of `counts` found to reach the target, or the last of them if none does."""
    short, enough = -1, len(counts)  # the positions that bracket the answer
    guess: float = _FIRST_TRY
    while enough - short > 1:
        reach = 1
        if short >= 0 and enough < len(counts):
            if counts[enough] - counts[short] <= _RESOLUTION * counts[enough]:
                break
            reach = max((enough - short) // 4, 1)  # so that a poor guess still narrows the bracket
        position = round((guess - counts.start) / counts.step)
        position = min(max(position, short + reach), enough - reach)
        power = power_at(counts[position])
        short, enough = (short, position) if power >= target else (position, enough)
        leap = max(abs(np.log(_groups_ratio(power, target, alpha))), _RESOLUTION)
        guess = counts[position] * np.exp(-leap if power >= target else leap)
    return counts[min(enough, len(counts) - 1)]


def _groups_ratio(power: float, target: float, alpha: float) -> float:
    """By the normal approximation, in which z grows as the root of the number of groups."""
    have, need = (ndtri([power, target]) - ndtri(alpha / 2)).clip(1e-3, 10)
    return np.clip((need / have) ** 2, 1 / _LONGEST_LEAP, _LONGEST_LEAP)

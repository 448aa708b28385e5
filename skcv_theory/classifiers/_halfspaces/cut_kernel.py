"""The best threshold on sorted values."""

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.jit import kernel


@kernel
def best_cut(
    values: Floats, votes: Ints, fit_intercept: bool, gain_to_beat: int, only_sign: int
) -> tuple[int, float, float, float]:
    """The rule `sign * x > threshold` whose rows have the most votes, for rising `values`.

    Returns the votes, the sign and the two values of `sign * x` around the threshold. Of equal
    rules the widest gap wins. The sign is 0 if no rule has more than `gain_to_beat`. Both signs are
    tried if `only_sign` is 0.
    """
    best_gain, best_sign, best_below, best_above = gain_to_beat, 0.0, 0.0, 0.0
    for sign in (1, -1):
        if sign == -only_sign:
            continue
        gain = 0
        for step in range(len(values) - 1):
            entry = len(values) - 1 - step if sign > 0 else step
            below, above = sign * values[entry - sign], sign * values[entry]
            gain += votes[entry]
            if below == above or not (fit_intercept or below <= 0 < above):
                continue
            wider = best_sign != 0 and above - below > best_above - best_below
            if gain > best_gain or (gain == best_gain and wider):
                best_gain, best_sign, best_below, best_above = gain, float(sign), below, above
    return best_gain, best_sign, best_below, best_above

"""How much data it takes to tell a shift from none."""

from scipy import special

POWER = 0.8


def se_needed(shift: float, power: float = POWER, alpha: float = 0.05) -> float:
    """The largest standard error at which a two-sided test finds `shift` with this power."""
    return float(abs(shift) / (special.ndtri(1 - alpha / 2) + special.ndtri(power)))


def times_the_data(se: float, shift: float, power: float = POWER, alpha: float = 0.05) -> float:
    """How many logs like this one, each with new raters, it would take."""
    return (se / se_needed(shift, power, alpha)) ** 2

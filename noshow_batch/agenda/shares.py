"""How many odd rows it takes to suspect a whole export."""

FEW = 5


def is_mass(lost: int, of: int) -> bool:
    """More than an ordinary day cancels."""
    return bool(lost > FEW and lost > of / 5)


def is_most(odd: int, of: int) -> bool:
    """So many that they are the export's rule, and no coincidence."""
    return bool(odd >= FEW and odd > of / 2)

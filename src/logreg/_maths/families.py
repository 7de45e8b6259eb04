"""The one place that chooses a family."""

from .binary import BINARY
from .conditional import CONDITIONAL
from .family import Family
from .multinomial import Multinomial
from .ordinal import Ordinal


def family_for(n_classes: int, ordinal: bool = False, conditional: bool = False) -> Family:
    if ordinal:
        return Ordinal(n_classes - 1, n_classes)
    if conditional:
        return CONDITIONAL
    return BINARY if n_classes == 2 else Multinomial(n_classes, n_classes)

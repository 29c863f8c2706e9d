"""The meaning of every op, in one table. An entry for a whole dialect takes its ops that have none."""

from ..program import Rule
from . import constants, control, inter_tile, ktdp, scalars, structured, tensors, triton

RULES: dict[str, Rule] = {
    name: rule
    for module in (constants, control, inter_tile, ktdp, scalars, structured, tensors, triton)
    for name, rule in module.RULES.items()
}

"""The stages that audit a layer. Each returns the content of its metric file.

Lists of rows in that content become the tables of the same names.
"""

from atlas.files import StrPath, read_json
from atlas.stages.depth import NotApplicable

LOST = "lost in reconstruction"  # the outcome of an ablation whose drop the SAE alone has caused


def resolve(asked: str, selection: StrPath) -> int:
    """Return the layer that a number or a role stands for."""
    chosen = read_json(selection)
    roles = chosen["picks"] | {"selected": chosen["selected_layer"]}
    layer = int(asked) if asked.isdecimal() else roles[asked]
    if layer > roles["final"]:
        raise NotApplicable(f"This encoder has no layer {layer}. Its last is {roles['final']}.")
    return layer

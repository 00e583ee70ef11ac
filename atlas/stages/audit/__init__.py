"""The stages that audit a layer. Each returns the content of its metric file.

Lists of rows in that content become the tables of the same names.
"""

from atlas.files import StrPath, read_json
from atlas.stages.depth import layer_for

LOST = "lost in reconstruction"  # the outcome of an ablation whose drop the SAE alone has caused


def resolve(asked: str, selection: StrPath) -> int:
    """Return the layer that a number or a role stands for."""
    chosen = read_json(selection)
    return layer_for(asked, chosen["picks"] | {"selected": chosen["selected_layer"]})

"""One layer's part of the cell's transcoders."""

from atlas.files import Json, StrPath, read_json
from atlas.stages.audit import resolve
from atlas.stages.depth import NotApplicable, made_from


def transcoder(*, layer: str, selection: StrPath, transcoders: StrPath) -> Json:
    number, trained = resolve(layer, selection), read_json(transcoders)
    own = {
        name: [row for row in trained[name] if row["layer"] == number]
        for name in ("transcoders", "monosemantic")
    }
    if not own["transcoders"]:
        raise NotApplicable("The last layer leads to no other.")
    return {"layer": number, **own, **made_from(trained)}

"""A saved CTC head: safetensors, and the JSON that names its characters."""

from dataclasses import asdict
from pathlib import Path

from safetensors.numpy import load_file, save

from atlas.analyses.head import Head
from atlas.errors import InputError
from atlas.files import Json, StrPath, publish, read_json, sha256_file, write_json

ARRAYS, DESCRIPTION = "head.safetensors", "head.json"
FORMULA = (
    "(frames - mean) / scale @ weight.T + bias; row 0 is the blank, and row n is character n - 1"
)


def save_head(folder: StrPath, head: Head, provenance: Json) -> None:
    arrays = asdict(head)
    content = {"characters": arrays.pop("characters"), "logits": FORMULA, **provenance}
    with publish(Path(folder, ARRAYS)) as draft:
        draft.write_bytes(save(arrays))
    write_json(Path(folder, DESCRIPTION), content | {"sha256": sha256_file(Path(folder, ARRAYS))})


def load_head(folder: StrPath) -> tuple[Head, Json]:
    arrays, description = Path(folder, ARRAYS), Path(folder, DESCRIPTION)
    content = read_json(description) if description.is_file() else {}
    if not arrays.is_file() or sha256_file(arrays) != content.get("sha256"):
        raise InputError(f"The head in {folder} is missing or damaged. Delete it and run again.")
    return Head(content["characters"], **load_file(arrays)), content

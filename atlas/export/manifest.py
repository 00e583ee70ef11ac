"""export.json, which says how an export was made and holds the hash of each of its files."""

from contextlib import suppress
from pathlib import Path

from atlas.errors import InputError, examples
from atlas.files import Json, fingerprint, read_json, sha256_file, stamp, write_json

MANIFEST, CARD = "export.json", "README.md"
# With a user's adapter: the copy of its file, and the folder of the checkpoint that it loads.
ADAPTER, CHECKPOINT = "adapter.py", "checkpoint"
KIND = "audio-atlas export"
# transformers would read these in place of the export's own files, or on top of them.
OVERRIDES = ("processor_config.json", "adapter_config.json")


def write_manifest(folder: Path, content: Json) -> Json:
    """Hash the folder's files, then the manifest itself."""
    files = {name: sha256_file(folder / name) for name in _contents(folder)}
    content = stamp({"kind": KIND, **content, "files": files})
    write_json(folder / MANIFEST, {**content, "sha256": fingerprint(content)})
    return read_json(folder / MANIFEST)


def read_manifest(folder: Path) -> tuple[Json, list[str]]:
    """Return the manifest, once the export has proved whole, and any warnings."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not an export: there is no such folder.")
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not an export: it has no {MANIFEST}. 'audio-atlas export' writes one."
        )
    manifest = read_json(folder / MANIFEST)
    if manifest.get("sha256") != fingerprint({k: v for k, v in manifest.items() if k != "sha256"}):
        raise _damaged(folder, f"{MANIFEST} is not as it was written")
    warnings = []
    for name, expected in manifest["files"].items():
        present = (folder / name).is_file()
        if present and sha256_file(folder / name) == expected:
            continue
        cause = f"{name} is not as it was written" if present else f"{name} is missing"
        if name != CARD:
            raise _damaged(folder, cause)
        warnings.append(f"{folder}: {cause}. That changes no result.")
    adapted = "adapter" in manifest["checkpoint"]
    for name in set(_contents(folder)).difference(manifest["files"]):
        if name in OVERRIDES or (
            adapted and name.startswith(f"{CHECKPOINT}/") and "/." not in name
        ):
            raise _damaged(folder, f"{name} was added, and would change how it loads")
    return manifest, warnings


def check_replaceable(folder: Path) -> None:
    """Refuse to write where anything but an earlier export would be lost."""
    if folder == Path.cwd():
        raise InputError(f"{folder} is the working directory. Name a folder inside it with -o.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    manifest: Json = {}
    with suppress(InputError, OSError):
        manifest = read_json(folder / MANIFEST)
    if manifest.get("kind") != KIND:
        raise InputError(f"{folder} exists and is not an export. Name another folder with -o.")
    ours = {MANIFEST, *manifest.get("files", ())}
    if others := sorted(set(_contents(folder)) - ours):
        raise InputError(
            f"{folder} holds more than an export: {examples(others)}. Replacing it would delete "
            "that. Name another folder with -o."
        )


def _contents(folder: Path) -> list[str]:
    """Return the names in the folder, with the checkpoint's files in place of their folder."""
    inner = [path for path in (folder / CHECKPOINT).rglob("*") if not path.is_dir()]
    outer = [path for path in folder.iterdir() if not (inner and path.name == CHECKPOINT)]
    return sorted(path.relative_to(folder).as_posix() for path in (*outer, *inner))


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is damaged or was edited: {cause}. Copy or export it again.")

"""Finding, downloading and fingerprinting a checkpoint, without importing torch."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from atlas.encoders.families import ADAPTERS
from atlas.encoders.presets import FINAL_LAYERS, HUB_ID, PRESETS
from atlas.errors import InputError, RunError, did_you_mean
from atlas.files import Json, file_states, fingerprint, sha256_file

# In the order in which transformers looks for them.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
PREPROCESSORS = ("preprocessor_config.json", "processor_config.json")

Getter = Callable[[str], Path | None]


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a Hugging Face id or an absolute path
    revision: str | None  # the commit, for a Hugging Face id
    family: str
    sha256: str  # of the config, the preprocessor's config and the weights

    def folder(self, advice: str = "Run this again.") -> Path:
        """Return where the files are. A fetched commit is found again without the network."""
        files = _files(self.source, self.revision)
        if _hash(files) != self.sha256:
            raise InputError(f"{self.source} has changed since it was read. {advice}")
        return files[0].parent


def fetch_checkpoint(source: str, revision: str | None = None) -> Checkpoint:
    family = family_of(source, revision)
    files = _files(source, revision)
    commit = None if _is_local(source) else files[0].parent.name
    return Checkpoint(source, commit, family, _hash(files))


def family_of(source: str, revision: str | None = None) -> str:
    """Read only config.json, so that a wrong name is refused before any weights are fetched."""
    config = _config(source, revision)
    family = _read(config).get("model_type")
    if not isinstance(family, str):
        raise InputError(f"{config} has no model_type, so it is not a transformers checkpoint.")
    if family not in ADAPTERS:
        raise InputError(
            f"{source} is a '{family}' model. The known families are: {', '.join(ADAPTERS)}."
        )
    return family


def final_layer(source: str, revision: str | None = None) -> int:
    """Return the number of the last layer, from the preset or from config.json."""
    if source in FINAL_LAYERS and not revision:
        return FINAL_LAYERS[source]
    path = _config(source, revision)
    config = _read(path)
    config = config.get("audio_config") or config
    counts = (
        len(config.get("depths", ())),
        *map(config.get, ("encoder_layers", "num_hidden_layers")),
    )
    if not isinstance(count := next(filter(None, counts), None), int):
        raise InputError(f"{path} does not give its depth. In 'layers', list them in place of all.")
    return count


def signature(source: str) -> str:
    """Return a hash that changes when a local checkpoint's files do."""
    return file_states(_files(source, None)) if _is_local(source) else ""


def _is_local(source: str) -> bool:
    return Path(source).is_absolute()


def _hash(files: list[Path]) -> str:
    return fingerprint({file.name: sha256_file(file) for file in files})


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid JSON object: {error}.") from error


def _config(source: str, revision: str | None) -> Path:
    config = _getter(source, revision)("config.json")
    if config is None:
        raise InputError(f"{source} has no config.json, so it is not a transformers checkpoint.")
    return config


def _files(source: str, revision: str | None) -> list[Path]:
    """Return the files that decide the encoder's output, with config.json first."""
    files = [_config(source, revision)]
    commit = files[0].parent.name  # every file comes from it; a local folder has none
    get = _getter(source, commit)

    def first(*names: str) -> Path:
        try:
            found = next(filter(None, map(get, names)), None)
        except RunError:  # the hub cannot say that a name is absent, but a later one may be cached
            cached = (_cached(source, commit, name) for name in names)
            if not (found := next(filter(None, cached), None)):
                raise
        if found:
            return found
        raise InputError(f"{source} has no {' or '.join(names)}.")

    if _is_local(source):
        files += [file for name in PREPROCESSORS if (file := get(name))] or [first(*PREPROCESSORS)]
    else:
        files.append(first(*PREPROCESSORS))
    files.append(first(*WEIGHTS))
    if files[-1].suffix == ".json":
        shards = _read(files[-1]).get("weight_map")
        if not (shards and isinstance(shards, dict)):
            raise InputError(f"{files[-1]} lists no weights.")
        files += map(first, sorted(set(map(str, shards.values()))))
    return files


def _getter(source: str, revision: str | None) -> Getter:
    if _is_local(source):
        folder = Path(source)
        if not folder.is_dir():
            raise InputError(f"{source} is not a folder. Name the folder that holds config.json.")
        return lambda name: folder / name if (folder / name).is_file() else None
    if not HUB_ID.fullmatch(source):
        raise InputError(
            f"The encoder '{source}' is not a preset, a folder, or a Hugging Face id such as "
            f"owner/name. {did_you_mean(source, PRESETS)}"
        )
    return lambda name: _download(source, revision, name)


def _cached(source: str, revision: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(source, name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def _download(source: str, revision: str | None, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(source, name, revision=revision)
    if cached is not None:  # a path, or the cache's note that the file does not exist
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(source, name, revision=revision))
    except (
        errors.HTTPError,  # a refusal, or a connection lost on the way
        errors.LocalEntryNotFoundError,
        errors.HFValidationError,
        errors.XetDownloadError,
    ) as e:
        cause = e if hasattr(e, "response") else e.__cause__ or e
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status == 404 and name != "config.json":  # the model is there, without this file
            return None
        if status in (401, 403, 404) or isinstance(e, errors.HFValidationError):
            raise InputError(
                f"The encoder '{source}' is not a local folder, and Hugging Face does not serve "
                f"its {name}. Check the name and the revision; a private model needs "
                "'hf auth login'."
            ) from e
        reason = str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
        raise RunError(
            f"Cannot download {name} of {source}: {reason}. "
            "Check the network, or name a local folder that holds the checkpoint."
        ) from e

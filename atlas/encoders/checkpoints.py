"""Finding, downloading and fingerprinting a checkpoint. Importing this does not import torch."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from atlas.encoders.adapters import (
    adapter_hash,
    blamed,
    checked_encoder,
    import_adapter,
    locate_adapter,
    split_adapter,
)
from atlas.encoders.families import MODEL_TYPES, OWN_CODE, family_named
from atlas.encoders.family import UNKNOWN_KIND, Family, Prior
from atlas.encoders.options import Options
from atlas.encoders.presets import HUB_ID, PRESETS, PUBLISHED
from atlas.errors import InputError, RunError, did_you_mean
from atlas.files import Json, file_states, fingerprint, sha256_file

if TYPE_CHECKING:
    import torch

    from atlas.encoders.base import Encoder

# In the order in which transformers looks for them.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
PREPROCESSORS = ("preprocessor_config.json", "processor_config.json")
PEFT_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")
AUTO_KEYS = ("AutoModel", "AutoConfig", "AutoFeatureExtractor")  # how the keys of auto_map start
COMMIT = re.compile("[0-9a-f]{40}")
TRUSTED = "trusted:"  # starts the signature of a checkpoint whose own code may run
MERGE = (
    "Merge them into the base model, as PEFT's merge_and_unload() does, and save that in a new "
    "folder. Or write an adapter that applies them: docs/adapters.md shows how."
)


@dataclass(frozen=True)
class Checkpoint:
    source: Annotated[str, Field(description="A Hugging Face id or an absolute path.")]
    revision: Annotated[str | None, Field(description="The commit, for a Hugging Face id.")]
    # OWN_CODE follows it if that runs.
    family: Annotated[str, Field(description="The model_type of its config.json.")]
    sha256: Annotated[str, Field(description="The fingerprint of its configs, weights and code.")]
    adapter: Annotated[str | None, Field(description="Your own adapter, if any.")] = None
    adapter_sha256: Annotated[str | None, Field(description="The hash of its source.")] = None

    @property
    def identity(self) -> str:
        """Return a hash of the weights and of the user's code that runs them, to key caches by."""
        return fingerprint([self.sha256, self.adapter_sha256]) if self.adapter else self.sha256

    @property
    def own_code(self) -> bool:
        return not self.adapter and self.family.endswith(OWN_CODE)

    @property
    def predicted_regime(self) -> str | None:
        return family_named(self.family).predicted_regime

    @property
    def objective(self) -> str:
        return family_named(self.family).objective

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Checkpoint":
        """Pick a checkpoint out of `stored`, which may hold anything else."""
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def as_json(self) -> Json:
        values = asdict(self).items()
        return {k: v for k, v in values if self.adapter or not k.startswith("adapter")}

    def applied(self, options: Options) -> Options:
        """Return the options that apply to its family. None does with a user's adapter."""
        return Options() if self.adapter else options.applied(family_named(self.family))

    def prior(self, final: int, options: Options) -> Prior:
        """A user's adapter may read anything, whatever the family."""
        family = family_named(self.family)
        return UNKNOWN_KIND if self.adapter else family.prior(self.source, final, options)

    def encoder_class(self) -> "type[Encoder]":
        if self.adapter:
            return import_adapter(self.adapter, self.adapter_sha256)
        return family_named(self.family).encoder_class()

    def plain_class(self) -> "type[Encoder]":
        """Return what runs a built-in family by transformers' own forward pass."""
        return family_named(self.family).plain_class()

    def load(
        self,
        device: "torch.device",
        dtype: "torch.dtype",
        options: Options | None = None,
        folder: Path | None = None,
        plain: bool = False,
    ) -> "Encoder":
        """folder: a cut or a copy of this checkpoint, to load in its place."""
        from atlas.encoders.guarded import Guarded

        encoder_class, folder = self.encoder_class(), folder or self.folder()
        if not self.adapter:
            keywords = self.applied(options or Options()).keywords()
            encoder_class = self.plain_class() if plain else encoder_class
            return encoder_class.load(folder, device, dtype, **keywords)
        with blamed(self.adapter, f"cannot load {folder}"):
            return Guarded(checked_encoder(encoder_class.load(folder, device, dtype)), self.adapter)

    def folder(self) -> Path:
        return _root(self.source, self.files())

    def files(self, advice: str = "Run this again.") -> list[Path]:
        """Return the files that were hashed. A fetched commit is found without the network."""
        files = _files(self.source, self.revision, self.adapter, self.own_code)
        if _hash(self.source, files) != self.sha256:
            raise InputError(f"{self.source} has changed since it was read. {advice}")
        return files


def fetch_checkpoint(
    source: str, revision: str | None = None, adapter: str | None = None, trusted: bool = False
) -> Checkpoint:
    """trusted: whether code of the checkpoint's own may run. Fetching runs none of it."""
    adapter = adapter and locate_adapter(adapter)
    family = family_of(source, revision, adapter, trusted)
    code = adapter and adapter_hash(adapter)
    if adapter:
        import_adapter(adapter, code)  # a wrong one is refused before any weights are fetched
    elif not _is_local(source):
        _outlined_depth(source, revision, family)  # and so is a model that cannot be read
    files = _files(source, revision, adapter, family.endswith(OWN_CODE))
    commit = None if _is_local(source) else files[0].parent.name
    return Checkpoint(source, commit, family, _hash(source, files), adapter, code)


def fetch_folder(source: str, revision: str | None, own_code: bool = False) -> Path:
    """Return the folder of a transformers checkpoint of any family."""
    return _files(source, revision, None, own_code)[0].parent


def family_of(
    source: str, revision: str | None = None, adapter: str | None = None, trusted: bool = False
) -> str:
    """Read only the configs, so that a wrong name is refused before any weights are fetched.

    With an adapter, any model will do. A folder that names none gets the name of the class.
    """
    if adapter and _is_local(source):
        signature(source, adapter)  # both are there
        with suppress(InputError):
            if isinstance(family := _read(_config(source, None)).get("model_type"), str):
                return family
        return split_adapter(adapter)[1]
    own_code = not adapter and _check_plain(source, revision, trusted)
    config = _config(source, revision)
    family = _read(config).get("model_type")
    if not isinstance(family, str) or family.endswith(OWN_CODE):
        raise InputError(f"{config} has no model_type, so it is not a transformers checkpoint.")
    if adapter:
        adapter_hash(adapter)  # it is there
    elif family not in MODEL_TYPES and not _hears(source, revision):
        raise InputError(
            f"{source} is a '{family}' model with no audio feature extractor: no "
            f"{' or '.join(PREPROCESSORS)} gives a sampling_rate. If it is an audio model, save "
            "its feature extractor beside it, or write an adapter and name it with --adapter or "
            "the config key 'adapter'. docs/adapters.md shows how."
        )
    return family + OWN_CODE if own_code else family


def find_family(source: str, revision: str | None = None, trusted: bool = False) -> Family:
    """Return a checkpoint's built-in family. A preset's is known without the network."""
    if source in PUBLISHED:
        return PUBLISHED[source][0]
    return family_named(family_of(source, revision, trusted=trusted))


def frames_refusal(source: str, revision: str | None = None, trusted: bool = False) -> str | None:
    """Return why a built-in encoder cannot transcribe and what to do, if its family says so."""
    reason = find_family(source, revision, trusted).frames_refusal
    return reason and f"{reason} Use another encoder."


def final_layer(source: str, revision: str | None = None, built_in: bool = False) -> int:
    """Return the number of the last layer, from the preset or from config.json.

    built_in: whether our own code runs it, and so can count blocks that config.json does not.
    """
    if source in PUBLISHED and not revision:
        return PUBLISHED[source][1].depth
    family, config = read_model_config(source, revision)
    depth = family.depth(config)
    if built_in and not depth:
        depth = _outlined_depth(source, revision, config.get("model_type"))
    if not depth:
        raise InputError(
            f"{source} does not give its depth in a config.json. In 'layers', list them in place "
            "of all."
        )
    return depth


def read_model_config(source: str, revision: str | None = None) -> tuple[Family, Json]:
    """Return config.json, after the family that it names. An adapter's folder need not have one."""
    (path,) = _find(source, revision, [["config.json"]])
    config = _read(path) if path else {}
    return family_named(config.get("model_type")), config


def signature(source: str, adapter: str | None = None, trusted: bool = False) -> str:
    """Return text that changes when a local checkpoint's files do, or the adapter, or the trust."""
    state = ""
    if _is_local(source):
        own_code = not adapter and _check_plain(source, None, trusted)
        state = file_states(_files(source, None, adapter, own_code))
    if not adapter:
        return TRUSTED + state if trusted else state
    adapter = locate_adapter(adapter)
    return f"{fingerprint([state, adapter_hash(adapter)])} {adapter}"


def signed_adapter(signature: str) -> str | None:
    """Return the adapter that a signature was made with."""
    return signature.partition(" ")[2] or None


def code_files(folder: Path) -> list[Path]:
    return [file for file in _all_files(folder) if file.suffix == ".py"]


def _outlined_depth(source: str, revision: str | None, family: object) -> int | None:
    config = _config(source, revision)
    return family_named(family).outlined_depth(source, config.parent, _read(config))


def _hears(source: str, revision: str | None) -> bool:
    files = _find(source, revision, [[name] for name in PREPROCESSORS])
    return any("sampling_rate" in part for file in filter(None, files) for part in _parts(file))


def _parts(file: Path) -> list[Json]:
    """Return a config, and the feature extractor's where a processor's config holds it."""
    config = _read(file)
    parts = [config, config.get("feature_extractor"), config.get("audio_processor")]
    return [part for part in parts if isinstance(part, dict)]


def _check_plain(source: str, revision: str | None, trusted: bool) -> bool:
    """Refuse a checkpoint that would run as its bare base model. Return whether it has code."""
    if source in PUBLISHED:
        return False
    (config,), peft, preprocessor = _find(source, revision, [["config.json"]]), None, None
    with suppress(RunError):  # with no network, only what is in the cache can be judged
        (preprocessor,) = _find(source, revision, [PREPROCESSORS])
        (peft,) = _find(source, revision, [PEFT_FILES])
    if _is_local(source):
        peft = peft or next(Path(source).glob("*lora_weights.*"), None)
    if peft:
        raise InputError(
            f"{source} has PEFT weights, such as LoRA ({peft.name}), which would be left out. "
            f"{MERGE}"
        )
    named = [
        (file, str(name))
        for file in filter(None, (config, preprocessor))
        for part in _parts(file)
        if isinstance(part.get("auto_map"), dict)
        for key, name in part["auto_map"].items()
        if key.startswith(AUTO_KEYS)
    ]
    for file, name in named:
        _check_code(source, revision, trusted, file, name)
    return bool(named)


def _check_code(source: str, revision: str | None, trusted: bool, file: Path, name: str) -> None:
    """Refuse code of a checkpoint's own, unless it is trusted and cannot change unnoticed."""
    found = f"{source} has code of its own: auto_map in its {file.name} names {name}."
    if not re.fullmatch(r"[\w-]+\.\w+", name) or "--" in name:
        raise InputError(
            f"{found} That lies outside it, where it could change unnoticed. In a copy of the "
            "checkpoint, put the code beside config.json, and name it as module.Class."
        )
    if not trusted:
        raise InputError(
            f"{found} That code can do anything that you can. If you have read it and trust it, "
            "allow it with --trust-remote-code. If it changes nothing in the encoder, you can "
            "instead remove auto_map from a copy."
        )
    if not (_is_local(source) or COMMIT.fullmatch(revision or "")):
        raise InputError(
            f"{found} Its owner can change that code, so pin the commit that you have read, in "
            f"full, with --revision. The one fetched now is {file.parent.name}."
        )


def _all_files(folder: Path) -> list[Path]:
    """Return the files that a user's adapter may read: all but hidden ones and Markdown."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.is_file() and file.suffix.lower() != ".md")


def _is_local(source: str) -> bool:
    return Path(source).is_absolute()


def _root(source: str, files: list[Path]) -> Path:
    return Path(source) if _is_local(source) else files[0].parent


def _hash(source: str, files: list[Path]) -> str:
    root = _root(source, files)
    return fingerprint({os.path.relpath(file, root): sha256_file(file) for file in files})


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid JSON object: {error}.") from error


def _config(source: str, revision: str | None) -> Path:
    (config,) = _find(source, revision, [["config.json"]])
    if config is None:
        raise InputError(f"{source} has no config.json, so it is not a transformers checkpoint.")
    return config


def _files(source: str, revision: str | None, adapter: str | None, own_code: bool) -> list[Path]:
    """Return the files that decide the encoder's output, which all lie under one folder."""
    if adapter and _is_local(source):
        if not (Path(source).is_dir() and (files := _all_files(Path(source)))):
            raise InputError(f"{source} is not a folder with a checkpoint's files in it.")
        return files
    config = _config(source, revision)
    commit = config.parent.name  # every file comes from it; a local folder has none

    def needed(*choices: Sequence[str]) -> list[Path]:
        found = _find(source, commit, choices)
        if None in found:
            raise InputError(f"{source} has no {' or '.join(choices[found.index(None)])}.")
        return list(filter(None, found))

    files = [config, *needed(PREPROCESSORS)]
    generic = not adapter and str(_read(config).get("model_type")) not in MODEL_TYPES
    if _is_local(source) or generic:  # transformers may read either
        files[1:] = filter(None, _find(source, commit, [[name] for name in PREPROCESSORS]))
    files += needed(WEIGHTS)
    if files[-1].suffix == ".json":
        shards = _read(files[-1]).get("weight_map")
        if not (shards and isinstance(shards, dict)):
            raise InputError(f"{files[-1]} lists no weights.")
        files += needed(*([name] for name in sorted(set(map(str, shards.values())))))
    if own_code and _is_local(source):
        files += code_files(Path(source))
    elif own_code and not adapter:
        from atlas.encoders.hub import python_files

        if names := python_files(source, commit):
            files += needed(*([name] for name in names))
    return files


def _find(source: str, revision: str | None, choices: Sequence[Sequence[str]]) -> list[Path | None]:
    """Return, for each choice of names, the first file that the checkpoint has, if it has any."""
    if _is_local(source):
        if not (folder := Path(source)).is_dir():
            raise InputError(f"{source} is not a folder. Name the folder that holds config.json.")
        paths = ([folder / name for name in names] for names in choices)
        return [next(filter(Path.is_file, choice), None) for choice in paths]
    if not HUB_ID.fullmatch(source):
        raise InputError(
            f"The encoder '{source}' is not a preset, a folder, or a Hugging Face id such as "
            f"owner/name. {did_you_mean(source, PRESETS)}"
        )
    from atlas.encoders.hub import fetch  # huggingface_hub is slow to import

    return fetch(source, revision, choices)

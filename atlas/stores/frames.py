"""Frame stores: a zarr group for each layer, of immutable (frames, width) parts.

A part holds whole clips end to end, and is published by rename. So the store is its own cache: it
grows by new clips or layers, and a stopped job loses at most one part. The store's own zarr.json
is written last, and lists the parts.

Shards leave their clips in pieces, which are parts under another name. One job then packs those
into the parts that it would have written alone, since training reads the clips part by part.
"""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray

from atlas.errors import InputError
from atlas.files import Json, StrPath, check_format, fingerprint, publish, stamp
from atlas.stores.activations import layer_name
from atlas.stores.cache import without_device

PART, PIECE = "part", "piece"
OURS = re.compile(rf"\.?({PART}|{PIECE})-")  # with drafts
PART_FRAMES = 16384
MIXED_PARTS = 4  # that are held, and shuffled together, in a stream
UNREADABLE = (OSError, ValueError, KeyError, TypeError, RuntimeError)

Clips = dict[str, NDArray]  # from the hash of a clip's audio to its (frames, width)


def _read_part(path: Path, check: bool) -> tuple[Json, Clips]:
    array = zarr.open_array(path, mode="r")
    about, values = dict(array.attrs), np.asarray(array)
    if check and hashlib.sha256(values.data).hexdigest() != about["sha256"]:
        raise ValueError("it is not as it was written")
    lengths: Json = about["frames_by_clip"]  # type: ignore[assignment]
    if sum(lengths.values()) != len(values):
        raise ValueError("its clips do not fill it")
    ends = np.cumsum(list(lengths.values()))[:-1]
    return about, dict(zip(lengths, np.split(values, ends), strict=True))


class FrameWriter:
    def __init__(
        self,
        path: Path,
        identity: Json,
        layers: Sequence[int],
        wanted: Collection[str],
        shard: bool = False,
        spoiled: Collection[str] = (),
    ) -> None:
        """Find the whole parts that are of use. Nothing is changed yet.

        identity: all that decides a clip's frames but its audio. wanted: the hashes of the audio,
        in the order of writing. shard: whether others write too. It then only adds pieces.
        spoiled: the hashes for which a part of version 0.1.0 will not do.
        """
        self.path, self.shard, self.wanted = path, shard, dict.fromkeys(wanted)
        self.spoiled = set(spoiled)
        self.identity, self.earlier = fingerprint(identity), fingerprint(without_device(identity))
        self.identities: set[str] = set()  # of the parts
        self.parts: dict[int, dict[str, Json]] = {layer: {} for layer in layers}
        self.pending: dict[int, Clips] = {layer: {} for layer in layers}
        self.held: dict[int, set[str]] = {layer: set() for layer in layers}
        for layer in layers:
            for part in self._useful(layer, PART, *([PIECE] if shard else [])):
                with suppress(*UNREADABLE):
                    self._list(layer, part.name, *_read_part(part, check=True))

    @property
    def whole(self) -> bool:
        return not any(map(self.lacking, self.wanted))

    def tidy(self) -> None:
        """Delete the parts and pieces that are of no use, unless others may be writing."""
        if self.shard:
            self.path.mkdir(parents=True, exist_ok=True)
            return
        numbers = {layer_name(layer): layer for layer in self.parts}
        for folder in self.path.glob("layer_[0-9]*/"):
            layer, kept = numbers.get(folder.name), set[str]()
            if layer is not None:
                pieces, held = self._useful(layer, PIECE).items(), self.held[layer]
                kept = {*self.parts[layer], *(p.name for p, k in pieces if not held.issuperset(k))}
            for part in [*folder.iterdir()]:
                if part.is_dir() and OURS.match(part.name) and part.name not in kept:
                    shutil.rmtree(part)
            (folder / "zarr.json").unlink(missing_ok=True)  # it holds nothing, even when whole
            with suppress(OSError):  # it holds parts, or files of the user's
                folder.rmdir()
        for name in numbers:
            zarr.open_group(self.path / name, mode="a")

    def take_over(self) -> int:
        """Pack the shards' pieces into parts, and return the number of clips that they lack."""
        lost = set()
        for layer, held in self.held.items():
            pieces = self._useful(layer, PIECE)
            places = {key: piece for piece, keys in pieces.items() for key in keys}
            lacking = [key for key in self.wanted if key not in held]
            used: list[Path] = []
            for piece, keys in groupby(lacking, places.get):
                clips: Clips = {}
                with suppress(*UNREADABLE):
                    clips = _read_part(piece, check=True)[1] if piece else {}
                for key in keys:
                    if key in clips:
                        self._add(layer, key, clips[key])
                    else:
                        lost.add(key)
                # The disk holds few frames twice, and a kill loses none.
                used += [piece] if piece and piece not in used else []
                for done in [one for one in used if held.issuperset(pieces[one])]:
                    shutil.rmtree(done)
                    used.remove(done)
        return len(lost)

    def _useful(self, layer: int, *kinds: str) -> dict[Path, list[str]]:
        """Return the parts that say that they hold wanted clips, each with those clips."""
        found, folder = {}, self.path / layer_name(layer)
        for part in sorted(part for kind in kinds for part in folder.glob(f"{kind}-*/")):
            with suppress(*UNREADABLE):
                about: Json = dict(zarr.open_array(part, mode="r").attrs)
                keys = [key for key in about["frames_by_clip"] if key in self.wanted]
                made, sound = about["identity"], self.spoiled.isdisjoint(about["frames_by_clip"])
                if keys and (made == self.identity or (made == self.earlier and sound)):
                    found[part] = keys
        return found

    def _list(self, layer: int, name: str, about: Json, clips: Clips) -> None:
        self.parts[layer][name] = {key: len(frames) for key, frames in clips.items()}
        self.held[layer].update(clips)
        self.identities.add(about["identity"])

    def lacking(self, key: str) -> list[int]:
        return [layer for layer, held in self.held.items() if key not in held]

    def add(self, key: str, layers: Mapping[int, NDArray]) -> None:
        for layer in self.lacking(key):
            self._add(layer, key, layers[layer])

    def _add(self, layer: int, key: str, frames: NDArray) -> None:
        self.pending[layer][key] = frames
        if sum(map(len, self.pending[layer].values())) >= PART_FRAMES:
            self._write(layer)

    def _write(self, layer: int) -> None:
        clips, self.pending[layer] = self.pending[layer], {}
        values = np.concatenate(list(clips.values()))
        name = f"{PIECE if self.shard else PART}-{fingerprint([*clips])[:16]}"
        about = {"identity": self.identity, "sha256": hashlib.sha256(values.data).hexdigest()}
        with publish(self.path / layer_name(layer) / name) as draft:
            # Frames hardly compress, and training reads them again in every epoch.
            zarr.create_array(
                draft,
                data=values,
                chunks=values.shape,
                compressors=None,
                fill_value=np.nan,
                attributes=about | {"frames_by_clip": {k: len(x) for k, x in clips.items()}},
            )
        self._list(layer, name, about, clips)

    def finish(self, provenance: Json) -> None:
        for layer in [layer for layer, clips in self.pending.items() if clips]:
            self._write(layer)
        if self.shard:
            return
        self.tidy()
        listed = {layer_name(layer): sorted(parts) for layer, parts in self.parts.items()}
        # Heads are cached by this, so a store that version 0.1.0 wrote keeps its own.
        identity = self.earlier if self.identities == {self.earlier} else self.identity
        about = {**provenance, "identity": identity, "layers": [*self.parts], "parts": listed}
        zarr.open_group(self.path, mode="a").attrs.put(stamp(about))


class FrameStore:
    """One layer of a store. Each part is checked against its hash when it is first read."""

    def __init__(self, path: StrPath, layer: int) -> None:
        self.path, self.folder = Path(path), Path(path, layer_name(layer))
        self.checked: set[str] = set()
        self.frames: dict[str, int] = {}  # by the hash of a clip's audio
        self.part_of: dict[str, str] = {}  # the name of the part that holds a clip, by that hash
        try:
            self.attrs: Json = dict(zarr.open_group(self.path, mode="r").attrs)
            check_format(self.attrs, path)
            for name in self.attrs["parts"][self.folder.name]:
                about: Json = dict(zarr.open_array(self.folder / name, mode="r").attrs)
                self.frames |= about["frames_by_clip"]
                self.part_of |= dict.fromkeys(about["frames_by_clip"], name)
        except InputError:
            raise
        except UNREADABLE as error:
            raise self._damaged(f"{self.folder.name} cannot be read") from error

    def stream(self, keys: Sequence[str], seed: Sequence[int]) -> Iterator[tuple[int, NDArray]]:
        """Yield each key's place in `keys` and its frames, shuffled, holding only a few parts."""
        rng = np.random.default_rng(seed)
        names = rng.permutation(list(dict.fromkeys(self.part_of[key] for key in keys))).tolist()
        turn = {name: place // MIXED_PARTS for place, name in enumerate(names)}
        order = sorted(rng.permutation(len(keys)), key=lambda row: turn[self.part_of[keys[row]]])
        held: dict[str, Clips] = {}
        for row in order:
            if (name := self.part_of[keys[row]]) not in held:
                held = {other: clips for other, clips in held.items() if turn[other] == turn[name]}
                held[name] = self._read(name)
            yield int(row), held[name][keys[row]]

    def _read(self, name: str) -> Clips:
        try:
            _, clips = _read_part(self.folder / name, check=name not in self.checked)
        except UNREADABLE as error:
            raise self._damaged(f"{self.folder.name}/{name} is not as it was written") from error
        self.checked.add(name)
        return clips

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} is damaged: {cause}. Delete its zarr.json and run again, to extract "
            "just what is lost."
        )

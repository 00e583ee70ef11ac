"""Loading transformers checkpoints strictly. Importing transformers is slow, so it waits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError

from atlas.errors import InputError


def load_model(class_name: str, folder: Path, needed: str = "", **options: Any) -> Any:
    """Load a transformers model in float32 and eval mode, and refuse invented weights.

    needed: the prefix of the weights that the adapter uses.
    """
    import transformers

    with _quiet_loading(folder):
        model, report = getattr(transformers, class_name).from_pretrained(
            folder,
            dtype=torch.float32,
            output_loading_info=True,
            local_files_only=True,
            trust_remote_code=False,
            **options,
        )
    missing = sorted(
        key
        for key in report["missing_keys"]
        # The mask embedding is used in training only, and fine-tuned checkpoints often lack it.
        if key.startswith(needed) and not key.endswith("masked_spec_embed")
    )
    if missing:
        raise InputError(
            f"{folder} lacks {len(missing)} weights of its {model.config.model_type} encoder, "
            f"such as {missing[0]}. They would be filled at random."
        )
    return model.eval().requires_grad_(False)


def load_preprocessor(folder: Path) -> Any:
    """Load the feature extractor alone: a pretraining checkpoint has no tokenizer."""
    from transformers import AutoFeatureExtractor

    with _quiet_loading(folder):
        return AutoFeatureExtractor.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )


@contextmanager
def _quiet_loading(folder: Path) -> Iterator[None]:
    """Hide transformers' report of unused heads, and name the folder when loading fails."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, RuntimeError, ValueError, EOFError, SafetensorError, UnpicklingError) as error:
        raise InputError(f"The checkpoint in {folder} cannot be loaded: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

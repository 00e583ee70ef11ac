"""Layers whose best one is known."""

import numpy as np

from atlas.analyses.protocols import Labels

WIDTHS = (6, 20, 12, 30, 9)


def planted_layers(classes, strengths, widths=WIDTHS, seed=0):
    """Unit noise around one centre for each class. A strength is the spread of the centres."""
    rng = np.random.default_rng(seed)
    layers = []
    for strength, width in zip(strengths, widths, strict=False):
        centres = rng.normal(size=(classes.max() + 1, width))
        noise = rng.normal(size=(len(classes), width))
        layers.append((strength * centres[classes] + noise).astype(np.float32))
    return layers


def make_labels(classes, splits="train", units=None):
    return Labels(
        classes=np.asarray(classes),
        splits=np.broadcast_to(splits, len(classes)),
        units=np.arange(len(classes)) if units is None else np.asarray(units),
    )

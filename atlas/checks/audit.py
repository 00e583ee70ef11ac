"""What could make a figure of the audit mislead."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from atlas.checks import check

if TYPE_CHECKING:
    from atlas.audit_record import LayerMeans

LOSSY, NOTICEABLE = 0.15, 0.01  # of score


@check("caution")
def mixture_not_converged(converged: dict[str, bool | None]) -> Iterator[str]:
    """A mixture of layers did not converge.

    converged: by the name of each readout.
    """
    for name in (name for name, done in converged.items() if done is False):
        yield (
            f"The {name} mixture did not converge, so its score may be too low. Try a smaller "
            "probe.c."
        )


@check("caution")
def lossy_saes(layers: Iterable["LayerMeans"]) -> Iterator[str]:
    """An SAE's reconstructions lose much of the probe's score.

    A weak layer can lose half of its score, and still less than LOSSY.
    """
    from atlas.stages.ablation import LOST  # which imports scipy

    for row in layers:
        least = NOTICEABLE if LOST in (row.msfs_outcome or "") else LOSSY
        if (change := row.sae_score_change or 0) < -least:
            doubted = "ablations" if row.msfs_outcome else "features"
            yield (
                f"The SAE of layer {row.layer} loses much of what the probe reads: on "
                f"reconstructed test clips the score falls by {-change:.2f}. Its {doubted} say "
                "little about the layer. More train clips may help, or a larger sae.k."
            )

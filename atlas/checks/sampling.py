"""A run on a part of its corpus."""

from collections.abc import Iterator

from atlas.checks import check

BOOSTED = 0.01  # of a sample. Fewer clips than this cannot move a score by more.


@check("caution")
def only_a_sample(size: int, total: int, noun: str, boosted: float) -> Iterator[str]:
    """Every figure is of a sample of the corpus.

    boosted: the share of the sample that rare labels hold beyond their share of the corpus.
    """
    uneven = f" Rare labels were kept in, and hold {boosted:.0%} of it beyond their share."
    yield (
        f"Every figure is of a sample of {size:,} of the {total:,} {noun}, so do not quote it for "
        f"the whole corpus.{uneven * (boosted >= BOOSTED)} For the full run, which reuses this "
        "work, leave out --max-clips, or the dataset's max_clips in a config file of your own."
    )

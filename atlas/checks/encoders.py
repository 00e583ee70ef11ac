"""What the comparison of an encoder with plain transformers found."""

from collections.abc import Iterator

from atlas.checks import Caveat, check
from atlas.encoders.agreement import Agreement


@check("note")
def fell_back(agreement: Agreement) -> Iterator[str]:
    """Our faster code disagreed with transformers, so slower code ran."""
    if refused := [trial.finding for trial in agreement.trials if not trial.passed]:
        instead = "plain transformers" if agreement.path == "plain" else "the fast path"
        yield (
            f"{' '.join(refused)} So on {agreement.hardware} the encoder runs by {instead} in "
            f"{agreement.dtype}, which is slower. Any earlier results of what was refused are in "
            "doubt."
        )


@check("caution")
def not_compared(agreement: Agreement) -> Iterator[str]:
    """Plain transformers failed, so our faster code ran unchecked."""
    if agreement.reference_failed:
        yield (
            f"The encoder could not be checked, since {agreement.unchecked}. Compare a few vectors "
            "with the checkpoint's own code before you rely on them."
        )


def agreement_warnings(agreement: Agreement) -> list[Caveat]:
    return [*not_compared(agreement), *fell_back(agreement)]

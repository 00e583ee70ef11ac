"""The results of config/selectors.yaml: python -m benchmarks.selectors results/selectors

The workflow pools every cell. This keeps the corpora that designed a selector apart from those that
judge it, and pairs each of ours with the default that it would replace. The speaker tasks hold most
of the loss, so it also pools the other tasks alone.
"""

import argparse
from collections import defaultdict
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path

from atlas.analyses.judging import Verdict, pool, recovered_interval
from atlas.files import read_json

DESIGN = ("esc10", "crema")
RESAMPLES = 2000

Selector = tuple[str, int | str]  # a name, and labels per class
Verdicts = dict[str, list[Verdict]]  # by dataset, one for each encoder

DUELS: list[tuple[Selector, Selector]] = [
    (("third", 0), ("geometry", 0)),
    (("third", 0), ("middle", 0)),
    *((("guided", shots), ("evidence", shots)) for shots in (1, 5, 10)),
]


def read_verdicts(results: Path, designing: bool) -> dict[Selector, Verdicts]:
    found: dict[Selector, Verdicts] = defaultdict(lambda: defaultdict(list))
    for cell in map(read_json, sorted(results.glob("metrics/*/*/selectors.json"))):
        for row in cell["selectors"] if cell["dataset"].startswith(DESIGN) == designing else ():
            verdict = Verdict(**{field.name: row[field.name] for field in fields(Verdict)})
            found[row["selector"], row["shots"]][cell["dataset"]].append(verdict)
    return found


def share(verdicts: Verdicts) -> str:
    recovered = pool([*chain(*verdicts.values())]).recovered
    ends = recovered_interval([*verdicts.values()], RESAMPLES, 0)
    return f"{recovered:z.2f} ({ends[0]:z.2f} to {ends[1]:z.2f})" if ends else "none to recover"


def lead(own: Verdicts, other: Verdicts) -> Verdicts:
    return {
        name: [
            replace(a, gain=a.gain - b.gain) for a, b in zip(own[name], other[name], strict=True)
        ]
        for name in own
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    results = parser.parse_args().results
    design, judging = (read_verdicts(results, designing) for designing in (True, False))
    print("| Labels | Selector | Design | Judging | All but speaker | Worst gain | Worst gap |")
    print("|---" * 7 + "|")
    for (name, shots), verdicts in judging.items():
        every = design[name, shots] | verdicts
        others = {task: own for task, own in every.items() if not task.endswith("speaker")}
        cells = [*chain(*every.values())]
        gain = min(cell.gain_worst for cell in cells)
        gap = max(cell.final_loss - cell.gain_worst for cell in cells)
        print(
            f"| {shots} | `{name}` | {share(design[name, shots])} | {share(verdicts)} "
            f"| {share(others)} | {100 * gain:z.0f} | {100 * gap:.0f} |"
        )
    for own, other in DUELS:
        print(f"In judging, {own} leads {other} by {share(lead(judging[own], judging[other]))}")


if __name__ == "__main__":
    main()

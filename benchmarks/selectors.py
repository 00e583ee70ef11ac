"""Pool the judged selectors of any results: python -m benchmarks.selectors RESULTS [RESULTS ...]

A folder needs `audit`, or the target comparisons/selectors.json. The workflow pools every cell.
This also pools the datasets without speaker tasks, which hold most of the loss in
config/selectors.yaml, and pairs `auto` with its best rival at each budget. A dataset's corpus is
its name up to the first hyphen.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from atlas.analyses.judging import Verdict, pool, recovered_interval
from atlas.errors import InputError
from atlas.stages.selectors import SelectorsResult, Shots
from atlas.stages.shared.calling import read_result
from atlas.tasks import poolable

DESIGN = ("esc10", "crema")  # the corpora of config/selectors.yaml that `third` was fixed on
RESAMPLES = 2000

Verdicts = dict[tuple[str, str, Path], Verdict]  # by dataset, encoder and results folder
Judged = dict[Shots, dict[str, Verdicts]]  # by labels per class, and selector


def corpus(dataset: str) -> str:
    return dataset.partition("-")[0]


def read_judged(folders: list[Path]) -> Judged:
    cells = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        files = sorted(folder.glob("metrics/*/*/selectors.json"))
        found = [read_result(SelectorsResult, file) for file in files]
        if not (own := [(folder, cell) for cell in found if isinstance(cell, SelectorsResult)]):
            raise InputError(
                f"{folder} has no judged selectors. Audit a dataset that has labelled test clips."
            )
        cells += own
    pooled = poolable(cells, lambda pair: pair[1].metric)
    if others := len(cells) - len(pooled):
        print(f"Pairs that are left out, since their task is another: {others}.")
    judged: Judged = defaultdict(lambda: defaultdict(dict))
    for folder, cell in pooled:
        for row in cell.selectors:
            verdict = Verdict(**{key: getattr(row, key) for key in Verdict.__annotations__})
            judged[row.shots][row.selector][cell.dataset, cell.encoder, folder] = verdict
    return {n: judged[n] for n in sorted(judged, key=lambda n: (n == "all", n))}


def among(verdicts: Verdicts, keep: Callable[[str], bool]) -> Verdicts:
    return {pair: verdict for pair, verdict in verdicts.items() if keep(pair[0])}


def share(verdicts: Verdicts, interval: bool = True) -> str:
    if not verdicts:
        return ""
    if (recovered := pool([*verdicts.values()]).recovered) is None:
        return "none to recover"
    by_dataset = defaultdict(list)
    for (dataset, *_), verdict in verdicts.items():
        by_dataset[dataset].append(verdict)
    ends = recovered_interval([*by_dataset.values()], RESAMPLES, 0) if interval else None
    return f"{recovered:z.2f}" + (f" ({ends[0]:z.2f} to {ends[1]:z.2f})" if ends else "")


def table(judged: Judged, datasets: set[str]) -> Iterator[str]:
    parts: dict[str, Callable[[str], bool]] = {
        "Design": lambda name: corpus(name) in DESIGN,
        "Judging": lambda name: corpus(name) not in DESIGN,
        "All but speaker": lambda name: not name.endswith("speaker"),
    }
    parts = {title: keep for title, keep in parts.items() if len(set(map(keep, datasets))) == 2}
    header = ["Labels", "Selector", "Pairs", "All", *parts, "Worst gain", "Worst gap"]
    yield f"| {' | '.join(header)} |\n{'|---' * len(header)}|"
    for shots, selectors in judged.items():
        for name, own in selectors.items():
            shares = [share(own), *(share(among(own, keep)) for keep in parts.values())]
            gain = min(pair.gain_worst for pair in own.values())
            gap = max(pair.final_loss - pair.gain_worst for pair in own.values())
            cells = [
                shots,
                f"`{name}`",
                len(own),
                *shares,
                f"{100 * gain:z.1f}",
                f"{100 * gap:.1f}",
            ]
            yield f"| {' | '.join(map(str, cells))} |"


def leads(judged: Judged) -> Iterator[str]:
    """A selector that needs no labels is a rival at every budget."""
    for shots, selectors in judged.items():
        if not (auto := selectors.get("auto")):
            continue
        paired = {
            name: {p: replace(v, gain=v.gain - own[p].gain) for p, v in auto.items()}
            for name, own in (judged[0] | selectors).items()
            if name != "auto" and own.keys() >= auto.keys()
        }
        paired = {name: own for name, own in paired.items() if any(v.gain for v in own.values())}
        if paired:
            rival = min(paired, key=lambda name: pool([*paired[name].values()]).gain)
            lead = share(paired[rival])
            yield f"Labels {shots}: `auto` leads its best rival, `{rival}`, by {lead}"


def by_corpus(auto: Verdicts) -> Iterator[str]:
    for name in sorted({corpus(dataset) for dataset, *_ in auto}):
        own = {pair: verdict for pair, verdict in auto.items() if corpus(pair[0]) == name}
        worst = 100 * pool([*own.values()]).gain_worst
        yield f"Labels 0: `auto` on {name}: {share(own, False)}, and at worst {worst:z.1f} points"


def report(folders: list[Path]) -> Iterator[str]:
    judged = read_judged(folders)
    yield from table(judged, {dataset for dataset, *_ in judged[0]["final"]})
    yield from leads(judged)
    yield from by_corpus(judged[0].get("auto", {}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    try:
        print(*report(parser.parse_args().results), sep="\n")
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

"""The papers' tables of sparse features, transcoders and robustness."""

from collections.abc import Sequence
from statistics import fmean

from atlas.analyses.features import THRESHOLDS
from atlas.analyses.robustness import relative_robustness
from atlas.audit_record import Monosemanticity
from atlas.files import Json
from atlas.report.papers.depth_tables import by_cell
from atlas.report.pooling import how_pooled, how_scored, means_by, of_one_task, on_shared_datasets
from atlas.report.rows import Table, figure, first_seed
from atlas.report.study import CellResults, Study, by_encoder
from atlas.stages.ablation import AblationResult
from atlas.stages.catalogue import selected_features
from atlas.stages.perturbation import fingerprint, sample_note
from atlas.stages.sae import SaeResult
from atlas.stages.shared.training import RatioRow, usual_ratio
from atlas.stages.transcoders import TranscoderRow, TranscodersResult

FIRST_SEED = "Dictionaries are those of the first seed."
CONTROLS = (
    "After a monosemantic ratio come, in brackets, an untrained dictionary's and that of shuffled "
    "labels, and then how many of the pure features that fire on test stay pure there."
)


def _best_transcoder(cell: CellResults) -> TranscoderRow | None:
    found = cell.find(TranscodersResult)
    return next((row for row in found.transcoders if row.best), None) if found else None


def _beside_chance(value: object, chance: object) -> str:
    return figure(None) if value is None else f"{figure(value)} ({figure(chance)})"


def _controlled(row: Monosemanticity | None) -> str:
    if not row or row.monosemantic_ratio is None:
        return figure(None)
    controls = map(figure, (row.monosemantic_ratio_untrained, row.monosemantic_ratio_chance))
    kept = f"{row.pure_kept}/{row.pure_tested}" if row.pure_tested else figure(None)
    return f"{figure(row.monosemantic_ratio)} ({', '.join(controls)}) {kept}"


def _pooled(rows: Sequence[RatioRow]) -> Monosemanticity:
    """A dictionary's ratio and its controls all weigh as much as it has firing features."""
    pooled: Json = {}
    for name in ("ratio", "ratio_chance", "ratio_untrained"):
        values, weights = [getattr(row, name) for row in rows], [row.features for row in rows]
        pooled[f"monosemantic_{name}"] = None if None in values else fmean(values, weights)
    for name in ("pure_tested", "pure_kept"):
        counts = [getattr(row, name) for row in rows]
        pooled[name] = None if None in counts else sum(counts)
    return Monosemanticity(**pooled)


def signatures(study: Study) -> Table:
    rows = []
    for cell in study.audited:
        ablated, sae, best = cell.find(AblationResult), cell.find(SaeResult), _best_transcoder(cell)
        size, moved = figure(None), fingerprint(cell)
        if ablated and (found := ablated.of_all_classes()):
            size = _beside_chance(found.msfs, found.msfs_chance) if found.msfs else found.outcome
        rows.append(
            [
                cell.record.encoder_name,
                cell.record.dataset,
                size,
                _controlled(usual_ratio(sae.monosemantic, sae.sae[0].seed) if sae else None),
                _controlled(best),
                figure(best.r2_held_out if best else None),
                figure(moved["score drop"][0]),
                figure(moved["feature drift"][0]),
            ]
        )
    header = ["Encoder", "Dataset", "MSFS", "SAE mono.", "Route mono.", "Route R²", "Drop", "Feat."]
    note = (
        "At the selected layer, but the route is the transcoder with the best held-out R². "
        "The MSFS is for all classes together. Its chance is in brackets, with a dash where random "
        f"features never caused the drop. {CONTROLS} Drop and feature drift are means over the "
        f"corruptions.{sample_note(study.audited)} {FIRST_SEED} {how_scored(study.audited)}"
    )
    return Table("Sparse features, routes and robustness", note, header, rows)


def robustness(study: Study) -> Table:
    def moves(cell: CellResults) -> list[float | None]:
        return [value for value, _ in fingerprint(cell).values()]

    shared = on_shared_datasets([cell for cell in study.audited if moves(cell)[0] is not None])
    cells = of_one_task(shared)
    means = means_by([(cell.record.encoder_name, moves(cell)) for cell in cells])
    drops = [drop for drop, *_ in means.values() if drop is not None]
    relative = relative_robustness(drops) if len(drops) > 1 else [None] * len(drops)
    rows = [
        [name, *map(figure, values), figure(rank, ".2f")]
        for (name, values), rank in zip(means.items(), relative, strict=True)
    ]
    header = ["Encoder", "Drop", "Drift", "Centred drift", "Feature drift", "Relative"]
    note = (
        "Means at the selected layers, over the corruptions and the datasets that these encoders "
        f"share. Relative is 1 less the min-max of the drop.{sample_note(cells)} {FIRST_SEED} "
        f"{how_pooled(cells, shared)}"
    )
    return Table("Robustness", note, header, rows)


def monosemantic(study: Study) -> Table:
    def counted(cell: CellResults) -> list[RatioRow]:
        found = cell.find(SaeResult)
        return [row for row in first_seed(found.monosemantic) if row.features] if found else []

    cells, rows = on_shared_datasets([cell for cell in study.audited if counted(cell)]), []
    for encoder, own in by_encoder(cells).items():
        ratios = []
        for threshold in THRESHOLDS:
            found = [row for cell in own for row in counted(cell) if row.threshold == threshold]
            ratios.append(_controlled(_pooled(found)))
        shares = [one.shares[0] for cell in own for one in selected_features(cell) if one.shares]
        rows.append([study.names[encoder], *ratios, figure(fmean(shares) if shares else None)])
    header = ["Encoder", *(f"Over {threshold:.0%}" for threshold in THRESHOLDS), "Mean share"]
    note = (
        "The share of the firing features whose leading class has that much of their mass. "
        f"{CONTROLS} It pools the selected layers that have an SAE, on the datasets that these "
        f"encoders share. {FIRST_SEED} {how_scored(cells)}"
    )
    return Table("Monosemantic SAE features, by threshold", note, header, rows)


def transitions(study: Study) -> Table:
    best = ((cell, _best_transcoder(cell)) for cell in study.cells)
    texts = [(cell, f"{row.layer} → {row.next_layer}") for cell, row in best if row]
    note = f"The transition whose transcoders have the highest R² on held-out clips. {FIRST_SEED}"
    return Table("The best transcoder", note, *by_cell(texts))


def transition_monosemantic(study: Study) -> Table:
    note = f"{CONTROLS} {FIRST_SEED}"
    texts = [(cell, _controlled(_best_transcoder(cell))) for cell in study.audited]
    return Table("The best transcoder's monosemantic ratio", note, *by_cell(texts))


ALL = [signatures, robustness, monosemantic, transitions, transition_monosemantic]

"""The tables across the grid, and their columns. docs/depth.md explains them."""

CELL = "encoder dataset"
SCORE = "score score_low score_high"
OUTCOME = f"{SCORE} gain gain_low gain_high"
PEAK = f"depth depth_low depth_high {SCORE}"
SCORED = "metric protocol"

_COLUMNS = {
    "choices": f"{CELL} selected_layer final_layer method proposal {OUTCOME} cost {SCORED}",
    "layers": f"{CELL} layer depth validation_score {SCORE} participation_ratio isotropy "
    f"concentration geometry_score evidence {SCORED}",
    "cka": f"{CELL} layer other_layer cka",
    "cka_across": f"{CELL} layer other_encoder other_layer cka",
    "velocity": f"{CELL} layer next_layer velocity",
    "profile_similarity": f"{CELL} other_encoder r_score r_velocity protocol",
    "separability": f"{CELL} layer fisher fisher_chance alignment alignment_chance "
    "alignment_is_proxy targets",
    "correlations": f"{CELL} measure r {SCORED}",
    "regimes": "encoder datasets r_participation r_isotropy regime predicted_regime "
    "r_participation_within r_isotropy_within regime_within protocol",
    "baseline": f"dataset family features {SCORE} {SCORED}",
    "retention": f"{CELL} layer family r2",
    "selectors": f"{CELL} selector shots labels draws gain gain_worst gain_sd final_loss recovered "
    f"hit_at_1 score_gap geo_rank {SCORED}",
    "selector_summary": "dataset layers selector shots cells gain gain_worst recovered hit_at_1 "
    "score_gap geo_rank protocol",
    "transfer": f"{CELL} source method layer score gain gain_low gain_high gap_to_own gap_to_best "
    f"{SCORED}",
    "mixture": f"{CELL} readout last_layer {OUTCOME} converged {SCORED}",
    "mixture_weights": f"{CELL} readout fold layer weight",
    "cost": f"{CELL} layer operations cost seconds time_share device",
    "exits": f"{CELL} tolerance layer kept_depth cost {OUTCOME} {SCORED}",
    "utility": f"{CELL} cost_weight layer kept_depth cost utility final_utility {OUTCOME} {SCORED}",
    "losses": f"{CELL} best_layer final_layer depth best_score final_score loss {SCORED}",
    "peaks": f"{CELL} {PEAK} {SCORED}",
    "mean_peaks": f"encoder datasets {PEAK} protocol",
    "kept_depth": "encoder without datasets best_layers kept layers best_score gain protocol",
    "skipped": f"{CELL} analysis reason",
}
# Whisper's two windows are different functions of the audio, so a row says which it had.
TABLES = {
    name: text.split() + (["whisper_window"] if text.startswith("encoder") else [])
    for name, text in _COLUMNS.items()
}

"""The tables across the grid, and their columns. docs/depth.md and docs/audit.md explain them."""

CELL = "encoder dataset"
SCORE = "score score_low score_high"
OUTCOME = f"{SCORE} gain gain_low gain_high"
PEAK = f"depth depth_low depth_high {SCORE}"
SCORED = "metric protocol"
LAYER = f"{CELL} layer"
CORRUPTION = "corruption strength unit"
R2 = "r2_train r2_held_out"
CODER = f"features k clips steps dead_share {R2}"


def _by_chance(names: str) -> str:
    return " ".join(f"{name} {name}_chance" for name in names.split())


MOVED = _by_chance("drift centred_drift certified")

_COLUMNS = {
    "choices": f"{CELL} selected_layer final_layer method proposal {OUTCOME} cost {SCORED}",
    "layers": f"{CELL} layer depth validation_score {SCORE} participation_ratio isotropy "
    f"concentration geometry_score evidence {SCORED}",
    "cka": f"{CELL} layer other_layer cka",
    "cka_across": f"{CELL} layer other_encoder other_layer cka other_whisper_window",
    "velocity": f"{CELL} layer next_layer velocity",
    "profile_similarity": f"{CELL} other_encoder r_score r_velocity protocol other_whisper_window",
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
    "score_gap geo_rank protocol recovered_low recovered_high",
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
    "sae": f"{LAYER} seed {CODER} pca_r2_train pca_r2_held_out {OUTCOME} layer_score pca_score "
    f"{SCORED}",
    "transcoders": f"{LAYER} next_layer seed {CODER} ridge_r2_train ridge_r2_held_out "
    f"{_by_chance('monosemantic_ratio')} mean_l1 best",
    "monosemantic": f"{LAYER} model seed threshold features {_by_chance('ratio')} "
    f"supported_features {_by_chance('supported_ratio')}",
    "msfs": f"{LAYER} seed class clips layer_recall recall outcome msfs msfs_chance searched "
    "features protocol",
    "ablation": f"{LAYER} seed class removed {_by_chance('mass target_recall retained_accuracy')} "
    "margin_predicted margin_measured margin_chance protocol",
    "perturbation": f"{LAYER} {CORRUPTION} clips clean_score {_by_chance('score drop')} drop_low "
    f"drop_high {MOVED} unchanged {SCORED}",
    "feature_drift": f"{LAYER} seed {CORRUPTION} clips {_by_chance('feature_drift')} protocol",
    "robustness": f"{LAYER} clean_score {_by_chance('score drop')} {MOVED} relative_robustness "
    f"{SCORED}",
    "steering": f"{LAYER} strength clips hit_rate hit_rate_low hit_rate_high hit_rate_chance "
    f"{_by_chance('collateral retained_accuracy')} protocol",
    "audited_layers": f"{LAYER} roles seed depth {OUTCOME} participation_ratio isotropy "
    f"geometry_score cost sae_r2 pca_r2 sae_score pca_score sae_score_change "
    f"{_by_chance('monosemantic_ratio')} msfs_outcome {_by_chance('msfs')} transcoder_r2 "
    f"ridge_r2 {_by_chance('drop')} {MOVED} {_by_chance('feature_drift')} steering_strength "
    f"{_by_chance('hit_rate collateral')} v_score v_cost v_rank v_drift v_feature_drift "
    f"v_retention v {SCORED}",
    "spread": f"{LAYER} table model threshold class corruption strength measure seeds "
    "seeds_with_value mean sd min max",
    "skipped": f"{CELL} analysis reason",
}
# The tables that `spread` sums up: the columns that tell a layer's rows apart, and the measures.
SEEDED = {
    table: (keys.split(), measures.split())
    for table, keys, measures in [
        ("sae", "", f"dead_share {R2} score"),
        ("transcoders", "", f"dead_share {R2} mean_l1"),
        ("monosemantic", "model threshold", _by_chance("ratio supported_ratio")),
        ("msfs", "class", f"recall {_by_chance('msfs')}"),
        ("feature_drift", "corruption strength", _by_chance("feature_drift")),
        ("audited_layers", "", "feature_drift v_feature_drift v"),
    ]
}
_RATES = [f"{split}_{rate}" for split in ("validation", "test") for rate in ("cer", "wer")]
_SPEECH_COLUMNS = {
    "asr": f"{LAYER} seed {' '.join(f'{r} {r}_low {r}_high' for r in _RATES)} outcome steps",
    "asr_proposals": "dataset encoder geometry_layer geometry_cer final_cer relative_reduction "
    "reduction_low reduction_high held converged selected_layer selected_cer cells improved",
}
SPEECH_TABLES = {name: [*text.split(), "whisper_window"] for name, text in _SPEECH_COLUMNS.items()}
# Whisper's two windows are different functions of the audio, so a row says which it had.
TABLES = {
    name: text.split() + (["whisper_window"] if text.startswith("encoder") else [])
    for name, text in _COLUMNS.items()
}

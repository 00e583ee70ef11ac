"""The module of each stage that workflow_scripts/layer.py runs. A job imports only its own."""

HOMES = {
    stage: f"atlas.stages.{module}"
    for module, stages in {
        "audit.sae": ["sae"],
        "audit.transcoders": ["transcoders"],
        "audit.catalogue": ["catalogue"],
        "audit.route": ["transcoder"],
        "audit.ablation": ["ablation"],
        "audit.robustness": ["perturbation", "feature_drift", "robustness"],
        "audit.steering": ["steering"],
        "audit.risk": ["risk"],
        "speech.heads": ["asr"],
        "speech.profile": ["recognition"],
    }.items()
    for stage in stages
}

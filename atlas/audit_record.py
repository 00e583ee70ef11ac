"""What an audit adds to the record."""

from pydantic import Field

from atlas.report.rows import sample_words
from atlas.results import GEOMETRY, INTERVAL, CellAnalysis, Interval, Model, Warned

CONTROL = "The control that the matching figure should beat."
END = "An end of the 95% interval of the figure of that name."
TERM = "A term of V, which no test clip enters."


class Corrupted(Model):
    """What corrupted audio does to a layer, beside what it would do by chance."""

    drop: float | None = Field(
        default=None, description="The mean loss of score under the corruptions."
    )
    drop_chance: float | None = Field(default=None, description=CONTROL)
    drift: float | None = Field(
        default=None, description="The mean of 1 less the cosine of clean and corrupted vectors."
    )
    drift_chance: float | None = Field(default=None, description=CONTROL)
    centred_drift: float | None = Field(default=None, description="The drift about train's mean.")
    centred_drift_chance: float | None = Field(default=None, description=CONTROL)
    certified: float | None = Field(
        default=None,
        description="The share of clips that are right, and move less than their margin.",
    )
    certified_chance: float | None = Field(default=None, description=CONTROL)


class Monosemanticity(Model):
    """A dictionary's ratio at the papers' threshold, with its controls. Counts can be means."""

    monosemantic_ratio: float | None = Field(
        description="The share of the live features that are monosemantic."
    )
    monosemantic_ratio_chance: float | None = Field(description=CONTROL)
    monosemantic_ratio_untrained: float | None = Field(default=None, description=CONTROL)
    pure_features: int | float | None = Field(
        default=None, description="How many features are monosemantic on train."
    )
    pure_tested: int | float | None = Field(
        default=None, description="How many of those fire on a labelled test clip."
    )
    pure_kept: int | float | None = Field(
        default=None, description="How many of these stay monosemantic there, on the same class."
    )
    held_out_purity: float | None = Field(
        default=None, description="It is pure_kept over pure_tested."
    )
    held_out_purity_untrained: float | None = Field(default=None, description=CONTROL)


class AuditedLayer(Monosemanticity, Corrupted):
    """The full record of a layer."""

    layer: int = Field(description="The layer's number.")
    roles: list[str] = Field(description="The roles in the config's layers that name it.")
    depth: float = Field(description="Its number over the last layer's.")
    score: float | None = Field(description="Its test score.")
    score_low: float | None = Field(description=END)
    score_high: float | None = Field(description=END)
    gain: float | None = Field(description="Its advantage over the final layer on test.")
    gain_low: float | None = Field(description=END)
    gain_high: float | None = Field(description=END)
    participation_ratio: float = Field(description=GEOMETRY)
    isotropy: float = Field(description=GEOMETRY)
    geometry_score: float = Field(description=GEOMETRY)
    cost: float = Field(description="The share of the encoder's operations up to it.")
    sae_r2: float | None = Field(description="The SAE's R² on held-out clips.")
    pca_r2: float | None = Field(description=CONTROL)
    sae_score: float | None = Field(
        description="The probe's test score on the SAE's reconstructions."
    )
    pca_score: float | None = Field(description=CONTROL)
    sae_score_change: float | None = Field(
        description="What the reconstruction does to the probe's score."
    )
    msfs_outcome: str | None = Field(description="How the search for msfs ended.")
    msfs: int | float | None = Field(description="The size of the minimum sufficient feature set.")
    msfs_chance: int | float | None = Field(description=CONTROL)
    transcoder_r2: float | None = Field(
        description="The transcoder's R² for the next layer, on held-out clips."
    )
    ridge_r2: float | None = Field(description=CONTROL)
    feature_drift: float | None = Field(
        description="The mean Jaccard distance of clean and corrupted clips' active features."
    )
    feature_drift_chance: float | None = Field(description=CONTROL)
    corrupted_clips: int | None = Field(
        default=None, description="The test clips on which the drops and drifts were measured."
    )
    steered_clips: int | None = Field(default=None, description="The test clips that were steered.")
    steering_strength: float | None = Field(
        description="The strength nearest 1, at which steering is reported."
    )
    hit_rate: float | None = Field(
        description="The share of steered clips that are called their target."
    )
    hit_rate_chance: float | None = Field(description=CONTROL)
    collateral: float | None = Field(
        description="The share of bystanders whose answer changes under steering."
    )
    collateral_chance: float | None = Field(description=CONTROL)
    v_score: float | None = Field(description=TERM)
    v_cost: float = Field(description=TERM)
    v_rank: float = Field(description=TERM)
    v_drift: float | None = Field(description=TERM)
    v_feature_drift: float | None = Field(description=TERM)
    v_retention: float | None = Field(description=TERM)
    v: float | None = Field(description="The risk-aware utility V.")


class LayerMeans(AuditedLayer):
    """The means over the seeds. `sd` has the measures that differ between them."""

    seeds: int = Field(description="The number of seeds.")
    sd: dict[str, float | None] = Field(
        description="The standard deviation of each figure that differs between seeds."
    )


class Preference(Model):
    by_v: int = Field(description="The layer with the highest V.")
    by_score: int = Field(description="The layer with the best validation score.")
    sentence: str = Field(description="The reason, in words.")
    weights: dict[str, float] = Field(description="The weights of V.")


class WorstCorruption(Model):
    """At the selected layer: the one with the largest drop or, without scores, centred drift."""

    name: str = Field(description="Its kind and level.")
    tried: int = Field(description="How many corruptions were tried.")
    clips: int | None = Field(default=None, description="How many test clips were corrupted.")
    test_clips: int | None = Field(default=None, description="How many the test split has.")
    centred_drift: float | None = Field(description="The drift about train's mean.")
    centred_drift_chance: float | None = Field(description=CONTROL)
    clean_score: float | None = Field(description="The score on the same clips, uncorrupted.")
    score: float | None = Field(description="The score on corrupted clips.")
    score_chance: float | None = Field(description=CONTROL)
    drop: float | None = Field(description="The clean score less the corrupted one.")
    drop_interval: Interval | None = Field(description=INTERVAL)
    beyond_noise: bool = Field(
        description="Whether the drop is clear, even for the worst of so many."
    )
    close: list[str] = Field(description="The other corruptions whose drops lie in that interval.")

    @property
    def sampled(self) -> str:
        return sample_words(self.clips, self.test_clips)


class Audit(Model):
    cost: float = Field(
        description="The share of the encoder's operations up to the selected layer."
    )
    time_share: float = Field(description="The share of its measured time.")
    baseline_score: float | None = Field(
        description="The test score of all classical descriptors together."
    )
    baseline_gain: float | None = Field(
        default=None, description="The selected layer's advantage over them."
    )
    baseline_gain_interval: Interval | None = Field(default=None, description=INTERVAL)
    worst_corruption: WorstCorruption | None = Field(
        default=None,
        description="The corruption with the largest drop or, without scores, centred drift.",
    )
    frame_sae_r2: float | None = Field(
        default=None, description="The R² of the SAE of frames, on held-out clips."
    )
    frame_pca_r2: float | None = Field(default=None, description="The R² of PCA on those frames.")
    prefix_mixture_score: float | None = Field(
        description="The test score of a mixture of the layers up to the selected one."
    )
    full_mixture_score: float | None = Field(
        description="The test score of a mixture of all layers."
    )
    retention: dict[str, float | None] = Field(
        description="The R² with which the layer predicts each family of descriptors."
    )
    regime: str | None = Field(description="The encoder's regime: R1, R2 or R3.")
    regime_settled: bool | None = Field(
        default=None, description="Whether the intervals allow only one regime."
    )
    regimes_allowed: list[str] | None = Field(
        default=None, description="The regimes that the intervals allow."
    )
    r_participation: float | None = Field(
        default=None,
        description="The correlation of test score with participation ratio, over layers.",
    )
    r_participation_interval: Interval | None = Field(default=None, description=INTERVAL)
    r_isotropy: float | None = Field(
        default=None, description="The correlation of test score with isotropy."
    )
    r_isotropy_interval: Interval | None = Field(default=None, description=INTERVAL)
    predicted_regime: str | None = Field(
        description="The regime that the family's training objective predicts."
    )
    transfer: dict[str, float] = Field(
        description="The selected layer's gain on each other dataset."
    )
    best_transition: list[int] | None = Field(
        description="The two layers whose transcoder has the best held-out R²."
    )
    relative_robustness: float | None = Field(
        description="From 0 for the dataset's least robust encoder to 1 for the most."
    )
    layers: list[LayerMeans] = Field(
        description="The figures of each audited layer, as means over the seeds."
    )
    preference: Preference | None = Field(description="The audited layer that V prefers.")
    skipped: dict[str, str] = Field(description="Why each skipped analysis did not apply.")


class DigestResult(CellAnalysis, Warned):
    audit: Audit

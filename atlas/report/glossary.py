"""Every term, defined once. `python -m atlas.manual` writes docs/glossary.md from these.

A page of the report explains each of TERMS under the chart or section that uses it.
"""

import re
from dataclasses import dataclass

from atlas.analyses.regimes import R1_LEAST, R3_MOST


@dataclass(frozen=True)
class Term:
    name: str
    meaning: str
    written: str = ""  # a pattern for its uses, where those are not just its name

    def is_in(self, text: str) -> bool:
        """text: with each heading, cell or label on a line of its own."""
        pattern = self.written or rf"(?i)\b{re.escape(self.name)}s?(?!\w)"
        return bool(re.search(pattern, text, re.MULTILINE))


def _selector(name: str, meaning: str, more: str = "") -> Term:
    """Most are common words too, and are names only in quotes or at the head of a label."""
    return Term(name, meaning, "|".join(filter(None, [f"(?i)'{name}'|^{name}(?:[:,]|$)", more])))


SELECTORS = {
    term.name: term
    for term in (
        _selector("final", "Picks the last layer."),
        _selector("middle", "Picks the layer halfway through the encoder."),
        _selector("third", "Picks the layer a third of the way through the encoder."),
        _selector("prior", "Picks the depth that suited this kind of encoder on other corpora."),
        _selector("geometry", "Picks the highest geometry score, without labels.", "geometry's"),
        _selector(
            "concentration",
            "Picks the layer with most of its variance on its few largest axes, without labels.",
        ),
        _selector("probe", "Picks the best validation score, using all the labels."),
        _selector(
            "evidence",
            "Picks the layer under which a linear model finds train's labels most likely. It "
            "needs no validation.",
            "by evidence",
        ),
        _selector("guided", "Picks by evidence (70%) and the geometry score (30%)."),
        _selector(
            "few_shot",
            "Picks the layer on which a classifier does best from a few labels per class. "
            "5-shot means five.",
            r"\d-shot",
        ),
        _selector("weighted", "Picks by the few-shot score (70%) and the geometry score (30%)."),
        _selector(
            "geometry_pool", "Picks as few_shot does, among the better half of layers by geometry."
        ),
    )
}

TERMS = [
    Term("selector", "A rule that picks a layer."),
    *SELECTORS.values(),
    Term("proposal", "A pick made without labels. It can be worse than the final layer."),
    Term(
        "cross-validation",
        "Each part of train is held out in turn, and scored by a model of the other parts. It "
        "stands in for a validation split.",
    ),
    Term(
        "linear probe",
        "A linear model that is fitted on one layer's vectors of the train clips.",
        r"(?i)\b(?:a|the|clean|own|layer's) probe\b",
    ),
    Term("head", "A small model that is trained to do the task from one layer.", r"\bno head\b"),
    Term("CER", "Character error rate: edits per character of the reference. 0.250 is 25%."),
    Term("macro-F1", "The mean over the classes of F1, which balances precision and recall."),
    Term("event F1", "The share of the annotated and found events that match one to one."),
    Term("mark F1", "1 if a feature fires in each event of a class, and nowhere else."),
    Term(
        "average precision",
        "The area under the curve of precision against recall. 1 is perfect.",
        r"(?i)average precision|\bAP\b",
    ),
    Term("R²", "The share of the variance that is explained. Predicting the mean gives 0."),
    Term(
        "FLOP",
        "An arithmetic operation. MFLOP are millions of them, GFLOP billions and TFLOP trillions.",
        r"FLOP\b",
    ),
    Term("participation ratio", "How many axes a layer's vectors use, in effect.", "participation"),
    Term("isotropy", "1 where a layer's vectors point in all directions, and 0 where in one."),
    Term(
        "geometry score",
        "The mean of participation ratio and isotropy, each scaled from 0 to 1 over the layers.",
    ),
    Term(
        "classical descriptors",
        "Standard measures of sound, such as MFCCs, pitch and energy. They need no encoder.",
        r"(?i)\bdescriptors?\b",
    ),
    Term("CKA", "Centred kernel alignment: how alike two layers arrange the clips, up to 1."),
    Term("velocity", "1 less the CKA of a layer with the one before: how much its block changes."),
    Term("regime", "How an encoder's score goes with its geometry over the layers: R1, R2 or R3."),
    Term(
        "R1",
        f"Layers that use more axes score higher: r with participation ratio is {R1_LEAST} or "
        "more, and R3 does not hold.",
    ),
    Term("R2", "The score neither rises much with the axes in use, nor falls with isotropy."),
    Term("R3", f"Less isotropic layers score higher: r with isotropy is {R3_MOST} or less."),
    Term(
        "SAE",
        "A sparse autoencoder, or dictionary. It rebuilds a vector from a few of many learned "
        "directions, which are its features.",
    ),
    Term("PCA", "Principal components: the best few fixed directions, and an SAE's baseline."),
    Term("transcoder", "A sparse autoencoder that predicts the next layer, and not its own."),
    Term(
        "monosemantic",
        "A feature is monosemantic, or pure, if over 70% of its activation is on one class.",
        r"(?i)\bmonosemantic|\bpure\b",
    ),
    Term("purity", "The share of a feature's activation that is on its leading class of train."),
    Term(
        "phi",
        "The correlation of a feature's firing with being of the class. 1 is perfect, 0 is chance.",
    ),
    Term(
        "odd sound",
        "A feature that marks a class on train, but not in held-out clips: a likely shortcut.",
    ),
    Term(
        "match",
        "The correlation over frames of a feature with the most alike of another set, up to 1.",
        "best match",
    ),
    Term("neuron", "One of the layer's own dimensions. A feature should do better than any."),
    Term("untrained dictionary", "An SAE of random features. It shows what needs no learning."),
    Term("entropy", "How widely a feature spreads over the classes. 0 bits is a single class."),
    Term(
        "MSFS",
        "The minimum sufficient feature set: the fewest features found whose removal causes a "
        "set drop in recall, by default a half.",
        r"(?i)\bMSFS\b|minimum sufficient",
    ),
    Term("ablation", "Removing features from a layer, to see which answers rest on them."),
    Term("steering", "Adding the difference of two classes to a layer, to turn the answer."),
    Term(
        "collateral",
        "The share of bystanders, clips of other classes, whose answer changes under steering.",
        r"(?i)\bcollateral|\bbystander",
    ),
    Term("corruption", "Noise, reverberation, a low-pass, clipping or a change of speed."),
    Term("SNR", "The ratio of signal to noise. At 0 dB the noise is as loud as the clip."),
    Term("RT60", "The time in which a room's reverberation falls by 60 dB."),
    Term(
        "drift",
        "How far a corruption moves a clip: 1 less the cosine of its vectors, centred on train's "
        "mean, or the share of its active features that change.",
    ),
    Term(
        "V",
        "The risk-aware utility: a layer's validation score, less penalties for its cost, its "
        "axes in use and its drift, plus a bonus for the descriptors that it retains.",
        r"(?<= )V\b|^V(?= )",
    ),
]

# The manual needs these too. They are too common to explain wherever a page uses them.
BASICS = [
    Term("adapter", "A Python class that tells audio-atlas how to run one kind of encoder."),
    Term("annotation", "A start, an end and a label that someone has marked in a recording."),
    Term("audit", "The analyses that say what a chosen layer holds, and what breaks it."),
    Term("background", "Audio that holds no event."),
    Term(
        "baseline", "What a simple rival scores, such as a constant answer or a plain spectrogram."
    ),
    Term(
        "bfloat16",
        "A number format with half the bits of float32, which is faster on some hardware.",
    ),
    Term("block", "One of the repeated steps of an encoder, such as a transformer layer."),
    Term("bootstrap", "Scoring many random redraws of the test clips, to see how a score varies."),
    Term(
        "cache", "The folder that keeps vectors, so that a clip goes through an encoder only once."
    ),
    Term(
        "calibration",
        "Making probabilities honest, so that answers given at 0.8 are right 80% of the time.",
    ),
    Term("cell", "One encoder on one dataset. All the cells of a results folder are its grid."),
    Term("check", "A named test for a reason to doubt a result. It gives a warning."),
    Term("checkpoint", "The files of an encoder's weights and settings."),
    Term("clip", "A piece of audio that gets one vector: a whole file, or a span of one."),
    Term(
        "confound", "A plain fact about a clip, such as its length, that may give its label away."
    ),
    Term("control", "The same measure with nothing to find, such as under shuffled labels."),
    Term(
        "corpus",
        "Your audio with its labels. A dataset is a corpus under a name, with its settings.",
    ),
    Term("cost", "The share of an encoder's operations that it takes to reach a layer."),
    Term("crop", "The first seconds of a clip, where only those are read."),
    Term(
        "CTC",
        "Connectionist temporal classification: a way to learn text from untimed transcripts.",
    ),
    Term("depth", "The number of an encoder's last layer. In tables, a layer's number over that."),
    Term(
        "encoder",
        "A trained network that turns audio into numbers. It is frozen: we never train it.",
    ),
    Term("event", "A sound of some class, from one time to another in a recording."),
    Term("export", "A folder with an encoder cut at one layer, its head and a model card."),
    Term("extraction", "Running an encoder on clips, and storing each layer's vectors."),
    Term("family", "Encoders of one architecture. A tuned family has faster code of our own."),
    Term(
        "feature", "One learned direction of an SAE. It fires where its activation is above zero."
    ),
    Term("finding", "One of an audit's conclusions, in words."),
    Term("fold", "One of several parts of a corpus that are held out in turn."),
    Term("frame", "A layer's output for one moment of audio, usually every 20 ms."),
    Term("gain", "A layer's advantage over the final layer, on the same test clips."),
    Term("group", "Clips that must stay in one split, such as those of one speaker or recording."),
    Term("held out", "Not used for fitting. Validation and test clips are held out."),
    Term(
        "interval",
        "A range that holds the true figure in 95% of test sets. A paired interval is that of a "
        "difference on the same clips.",
    ),
    Term(
        "layer",
        "The output of one block. Layer 0 is the first block's input, and the final layer is the "
        "last block's output.",
    ),
    Term("layout", "The way in which a published corpus arranges its files."),
    Term(
        "log-mel spectrogram", "The logarithm of a sound's power, by time and by band of frequency."
    ),
    Term(
        "margin",
        "How far a probe's score for a clip's class lies above that for the nearest rival.",
    ),
    Term("model card", "An export's README, with its scores, its warnings and code that runs it."),
    Term(
        "near-copy",
        "The same recording after lossy coding, resampling, a change of gain or a little trimming.",
    ),
    Term("novelty", "How far a new clip lies from the train clips. Above 1 it is unfamiliar."),
    Term("ONNX", "A file format for a network, which onnxruntime runs without PyTorch."),
    Term(
        "padded",
        "Whisper's default, in which each clip is filled with silence to 30 s. Trimmed runs only "
        "the frames that hold audio.",
    ),
    Term(
        "piece", "Up to 30 s of an annotated recording. Detection splits pieces in place of clips."
    ),
    Term(
        "precision",
        "The share of the answers of a class that are right. As a setting, it is the number "
        "format that an encoder runs in.",
    ),
    Term("preset", "A short name for a checkpoint, such as whisper-tiny."),
    Term("profile", "A folder of Snakemake settings that says where jobs run."),
    Term("protocol", "The rule for which clips choose a layer, and which score it."),
    Term("recall", "The share of a class's clips or events that are found."),
    Term(
        "record",
        "The JSON file that says which layer to read, what that gains, and how sure it is.",
    ),
    Term("retention", "How well a layer's vectors predict a family of classical descriptors."),
    Term("ridge", "Least squares with a penalty on large weights."),
    Term(
        "role",
        "What a table's column is read as, such as label or group. The role of a layer is a word "
        "that stands for its number, such as selected.",
    ),
    Term("rule", "One kind of job in the workflow, which Snakemake plans and runs."),
    Term("seed", "A number that fixes the random draws, so that a run can be repeated."),
    Term("shard", "A share of a large extraction, which one job does."),
    Term("SLURM", "The scheduler that shares a cluster's machines among jobs."),
    Term("span", "The part of a file from a start to an end, in seconds."),
    Term(
        "split",
        "One of three parts of a corpus. Train fits the heads, validation compares the layers, "
        "and test gives the score that is reported.",
    ),
    Term("standardised", "Shifted and scaled to a mean of 0 and a deviation of 1 on train."),
    Term("store", "A folder of arrays in the zarr format, such as every clip's vectors."),
    Term("tag", "One of several classes that a clip can have at once."),
    Term("task", "What a layer is chosen for: classify, tag, regress, detect or transcribe."),
    Term("tuned head", "The head that `--tune` chooses, which may read several layers."),
    Term("vector", "The mean of a clip's frames at one layer. Its length is the layer's width."),
    Term("WER", "Word error rate: edits per word of the reference."),
    Term("window", "The most audio that an encoder takes at once, which is usually 30 s."),
]

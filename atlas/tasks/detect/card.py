"""What a model card says of the head that finds events."""

from atlas.export.manifest import Manifest
from atlas.export.recipe import heard_frames
from atlas.tasks.detect.export import EventScores
from atlas.tasks.detect.head import Detector
from atlas.tasks.detect.record import BACKGROUND, MATCHING
from atlas.tasks.head import CardLines

CODE = """\
head = load_file(f"{{FOLDER}}/detector.safetensors")
about = json.loads(Path(FOLDER, "detector.json").read_bytes())
{clock}
MARGIN = WINDOW // 15 // HOP * HOP  # windows overlap, so that every frame has context
STEP = (WINDOW - 2 * MARGIN) // HOP * HOP


def scores_of(wave):
    for start in range(0, max(1, len(wave) - WINDOW + STEP), STEP):
        window, last = wave[start : start + WINDOW], start + WINDOW >= len(wave)
        frames = {heard}.numpy()
        frames = frames[MARGIN // HOP if start else 0 : None if last else (MARGIN + STEP) // HOP]
        logits = (frames - head["mean"]) / head["scale"] @ head["weight"].T + head["bias"]
        yield (1 + np.tanh(logits / 2)) / 2


"""
CLOCK = 'FIRST, HOP = round(about["first_seconds"] * RATE), round(about["hop_seconds"] * RATE)'
DETECT = """\
def detect(wave, rate):
    \"\"\"Return each event's start and end in seconds, its class and its score.\"\"\"
    scores = {scores}
    places, events = np.arange(len(scores)), []
    for name, how, column in zip(about["classes"], about["joinings"], scores.T):
        low, high = np.clip([places - how["reach"], places + how["reach"] + 1], 0, len(scores))
        totals = np.append(0, np.cumsum(column, dtype=float))
        smooth = (totals[high] - totals[low]) / (high - low)
        changes = np.diff(smooth >= how["threshold"], prepend=False, append=False)
        for a, b in np.flatnonzero(changes).reshape(-1, 2).tolist():
            if b - a >= how["shortest"]:
                start, end = ((FIRST + (n - 0.5) * HOP) / RATE for n in (a, b))
                events.append((max(0, start), end, name, float(smooth[a:b].mean())))
    return sorted(events)
"""
SCORES = "np.concatenate([*scores_of(np.concatenate(windows_of(wave, rate)))])"
GRAPH_CODE = f"{CLOCK}\n\n\n" + DETECT.format(scores="answers(wave, rate)")


def card_lines(head: Detector, export: Manifest) -> CardLines:
    scoring = ""
    if scores := export.scores:
        own = EventScores(**dict(scores))
        scoring = (
            f"{MATCHING} {BACKGROUND} The same head on a log-mel spectrogram scores "
            f"{own.spectrogram_score:.3f}. The head is a "
            "standardiser and a logistic regression for each class. Its smoothing, threshold and "
            "shortest event were chosen on validation. Intervals allow for the luck of the "
            f"held-out {own.resampled}. Audio from another place or recorder can score lower."
        )
    listed = {"Classes": ", ".join(f'"{name}"' for name in head.classes)}
    command = (
        "That holds it in memory. `audio-atlas detect FOLDER AUDIO -o OUT` streams recordings of "
        "any length, and writes their events to a table."
    )
    purpose = "a linear head finds events in its frames"
    code = (CODE + DETECT).format(clock=CLOCK, heard=heard_frames(export), scores=SCORES)
    return CardLines(purpose, scoring, listed, code, command=command)

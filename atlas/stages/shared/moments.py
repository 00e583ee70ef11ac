"""The parts of the result of `frame_features`. docs/audit.md has the methods.

Times are seconds from the start of the clip's file, as in clips.csv. For a clip that is a span,
subtract its `start` to get the time into the clip. Held-out clips are all those outside train.
"""

from statistics import median

from pydantic import Field

from atlas.results import Model


class Moment(Model):
    """A run of frames in which a feature is strong."""

    clip_id: str
    start: float
    end: float
    activation: float  # the highest in the run


class TracedMoment(Moment):
    """With the activation in at most 4 s around its highest, which a long moment outlasts."""

    # Value n holds from trace_start + n * hop_seconds. That is up to half a frame late where the
    # trace starts with its clip, since it never starts sooner.
    trace_start: float
    trace: list[int]  # as percentages of `activation`


class Spectrogram(Model):
    """The mean in decibels around the middles of a feature's strongest moments."""

    seconds: float  # from its first column to its last
    levels: list[str]  # a row for each of the result's `bands_hz`, and a hex digit for each column

    @property
    def shades(self) -> list[list[float]]:
        """Return (bands, columns), from 0 for the quietest to 1 for the loudest."""
        return [[int(digit, 16) / 15 for digit in row] for row in self.levels]


class FeatureRow(Model):
    """One feature. Each match is a correlation of activations over frames, and at most 1."""

    feature: int
    description: str  # such as 'tonal, near 3 kHz, about 0.9 s'
    seconds: float  # the median length of its strongest moments
    rate: float  # the share of train's frames in which it fires
    clips: int  # of train, in which it fires
    # The class with the most of its activation on train, and that class's share on each side.
    label: str | None = Field(default=None, alias="class")
    purity: float | None = None
    held_out_purity: float | None = None  # None where it never fires there
    seed_match: float  # with the most alike feature of a dictionary from another seed
    untrained_match: float  # the same for an untrained dictionary
    neuron_match: float  # the same for the layer's own neurons, with either sign
    returns: bool  # under another seed: `seed_match` is high, and above `untrained_match`


class ShownFeature(FeatureRow):
    spectrogram: Spectrogram
    moments: list[TracedMoment]  # strongest first, each in another clip, of any split


class Firing(Model):
    """How well 'above `threshold`' tells a class from the rest. Train chose the threshold.

    A share is of the result's `counted`. It is None where that side has none to count.
    """

    threshold: float
    share: float  # of the class's own, on train
    other_share: float  # of the others, on train
    held_out_share: float | None
    held_out_other_share: float | None
    # The correlation of firing with being of the class: 1 is perfect, and 0 is chance.
    phi: float
    held_out_phi: float | None


class Ranked(Firing):
    rank: int  # from 1, decided on train alone
    feature: int
    description: str  # of its moments in this class's train clips
    odd: bool  # it marks the class on train, and held-out clips contradict that
    pull: float | None = None  # its share of what lifts the probe's answer, if clips have one class


class ClassFeature(Ranked):
    moments: list[Moment]  # its strongest in this class's train clips, as in moments.csv


class ClassRow(Ranked):
    label: str = Field(alias="class")
    counted: str
    held_out_phi_untrained: float | None
    held_out_phi_neuron: float | None


class EventMatch(Model):
    """One feature, chosen on train, as a detector of a class's events in held-out audio."""

    feature: int
    events: int  # that are annotated there
    frame_f1: float | None
    event_f1: float | None  # as the task's own, where each run of frames that fire is an event
    # From the share of the events that it fires in, and the share of its frames that lie in them.
    mark_f1: float | None = None
    # The same for the best feature of an untrained dictionary, and for the best neuron.
    frame_f1_untrained: float | None
    event_f1_untrained: float | None
    mark_f1_untrained: float | None = None
    frame_f1_neuron: float | None
    event_f1_neuron: float | None
    mark_f1_neuron: float | None = None


class EventRow(EventMatch):
    label: str = Field(alias="class")


class ClassFeatures(Model):
    """A class, a tag or a kind of event."""

    label: str
    train: int  # how many of the result's `counted` it has, of those that were read
    held_out: int
    features: list[ClassFeature]  # by rank. It may be empty.
    untrained: Firing | None  # the best feature of an untrained dictionary
    neuron: Firing | None  # the best single neuron
    match: EventMatch | None = None  # if the dataset has events

    @property
    def odd_sound(self) -> ClassFeature | None:
        """Return a feature by which the class seems to rest on a shortcut.

        The first may mark only the sound's start, so this is the longest that sounds like it.
        """
        odd = [one for one in self.features if one.odd]
        sounds = [one.description.partition(", about")[0] for one in odd]
        alike = (one for one, sound in zip(odd, sounds, strict=True) if sound == sounds[0])
        return max(
            alike, key=lambda one: median(x.end - x.start for x in one.moments), default=None
        )

    @property
    def oddness(self) -> float:
        """Return the furthest that an odd feature's phi falls when held out, or 0."""
        return max((f.phi - (f.held_out_phi or 0) for f in self.features if f.odd), default=0)


class FrameSaeRow(Model):
    """The dictionary as a whole."""

    features: int
    k: int
    steps: int
    clips: int  # of train, that were read
    frames: int  # that it was trained on
    held_out_clips: int
    held_out_frames: int
    dead_share: float
    r2_train: float | None
    r2_held_out: float | None
    pca_r2_train: float | None  # with k components
    pca_r2_held_out: float | None
    returning_share: float | None  # of the features that fire, those that `returns` holds for
    # Of the features that keep to one class on train, the share that keep to it when held out.
    pure_features: int | None = None
    held_out_purity: float | None = None
    pure_features_untrained: int | None = None
    held_out_purity_untrained: float | None = None

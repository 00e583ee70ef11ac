"""Training a linear CTC head on a stream of frozen frames."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import count, islice

import jiwer
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from atlas.analyses.head import BLANK, CtcHead, collapse

# A round is an epoch, within these bounds: a small corpus would be judged too soon, and a large
# one long after it had nothing more to teach.
ROUND_STEPS = 30, 200
SILENT = 0.2  # a head that writes less than this share of the characters is on the plateau
LOSS_STEP, CER_STEP = 0.01, 0.002  # the least that either must fall by to count as progress
SLOWDOWNS = 2
RIDGE = 0.1  # added to each direction's variance, so that whitening does not magnify noise
STRIDE = 4  # neighbouring frames add little to a covariance
SETTLING_PASSES, SETTLING_STEP, MOMENTUM = 10, 0.7, 0.7
DAMPING = 0.4  # frames for each dimension, added to a character's, so that a rare one moves little

Utterance = tuple[NDArray, str]  # (frames, width), and its text
Stream = Callable[[Sequence[int]], Iterable[Utterance]]  # from a seed to one shuffled pass


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_frames: int
    patience: int  # rounds without progress before the learning rate is cut
    max_rounds: int


@dataclass(frozen=True)
class Check:
    steps: int
    loss: float  # for each character of the validation clips that CTC can align
    cer: float
    written: float  # characters in the hypotheses, over those in the references


class Stopping:
    """Judges each round on validation. No round counts while the head writes almost nothing."""

    def __init__(self, patience: int) -> None:
        self.patience, self.waited, self.slowdowns = patience, 0, 0
        self.loss = self.cer = math.inf

    def slow_down(self, check: Check) -> bool:
        progress = check.loss < self.loss - LOSS_STEP or check.cer < self.cer - CER_STEP
        self.loss, self.cer = min(self.loss, check.loss), min(self.cer, check.cer)
        self.waited = 0 if progress or check.written < SILENT else self.waited + 1
        if self.waited < self.patience:
            return False
        self.waited, self.slowdowns = 0, self.slowdowns + 1
        return True

    @property
    def converged(self) -> bool:
        return self.slowdowns >= SLOWDOWNS


class Learner:
    """A linear map of frames that are standardised on train.

    It is trained in whitened coordinates, or a few strong directions would lead the first steps.
    Without that it can reach a lower rate, but two seeds can then differ by 0.1 in CER.
    """

    def __init__(self, train: Iterable[Utterance], device: torch.device) -> None:
        self.device = device
        letters: set[str] = set()
        self.frames, sums, moments = 0, torch.zeros(()), torch.zeros(())
        for frames, text in train:
            x = torch.tensor(frames, device=device).double()
            self.frames += len(x)
            sums = sums + torch.stack([x.sum(0), (x * x).sum(0)])
            some = F.pad(x[::STRIDE], (1, 0), value=1)
            moments = moments + some.T @ some
            letters.update(text)
        mean, square = sums / self.frames
        spread = (square - mean**2).clip(0).sqrt()
        self.mean, self.scale = mean.float(), spread.where(spread > 1e-6, 1).float()
        self.whiten = _whitening(moments, self.scale)
        self.characters = sorted(letters)
        self.rows = {letter: row for row, letter in enumerate(self.characters, start=1)}
        self.weight = torch.zeros(1 + len(letters), len(self.mean), device=device)
        # From a random start, a head can sit for long on alignments that it cannot leave. This
        # gives the blank half of every frame, and favours no alignment.
        self.bias = torch.zeros(1 + len(letters), device=device)
        self.bias[BLANK] = math.log(len(letters))
        self.weight.requires_grad_()
        self.bias.requires_grad_()

    def log_probabilities(self, batch: Sequence[Utterance]) -> Sequence[Tensor]:
        x = torch.as_tensor(np.concatenate([frames for frames, _ in batch]), device=self.device)
        weight = self.weight @ self.whiten / self.scale
        logits = F.linear(x.float().sub_(self.mean), weight, self.bias)
        return logits.log_softmax(dim=1).split([len(frames) for frames, _ in batch])

    def loss(self, batch: Sequence[Utterance], logs: Sequence[Tensor]) -> Tensor:
        """Return the sum over the clips. An unknown character or an overlong text adds none."""
        targets = [[self.rows[c] for c in text if c in self.rows] for _, text in batch]
        flat = torch.tensor([row for rows in targets for row in rows], dtype=torch.long)
        frames, letters = (torch.tensor([len(x) for x in side]) for side in (logs, targets))
        padded = pad_sequence(list(logs))
        return F.ctc_loss(padded, flat.to(self.device), frames, letters, BLANK, "sum", True)

    def settle(self, batches: Callable[[], Iterable[Sequence[Utterance]]]) -> None:
        """Find an alignment by steps over all of `batches`. Undo one and stop, if the next pass
        finds that it did not lower the loss.

        The first steps decide where each character is written, a space above all, and later ones
        do not undo that. With small batches, their order would decide it.
        """
        weight, bias = self.weight, self.bias
        velocity, shift, lowest = torch.zeros_like(weight), torch.zeros_like(bias), math.inf
        for _ in range(SETTLING_PASSES):
            loss, (slope, excess, given) = 0.0, map(torch.zeros_like, (weight, bias, bias))
            for batch in batches():
                logs = self.log_probabilities(batch)
                part = self.loss(batch, logs)
                to_weight, to_bias = torch.autograd.grad(part, (weight, bias))
                slope, excess = slope + to_weight, excess + to_bias
                loss += float(part.detach())
                given += torch.cat(tuple(logs)).detach().exp().sum(dim=0)
            if not loss < lowest:
                weight.data -= velocity
                bias.data -= shift
                return
            # The frames that a character is given, or that its alignments want, are about the
            # curvature of the loss in its whitened weights.
            wanted = given - excess
            curvature = torch.maximum(given, wanted) + DAMPING * weight.shape[1]
            velocity = MOMENTUM * velocity - SETTLING_STEP * slope / curvature[:, None]
            shift, lowest = SETTLING_STEP * ((wanted + 1) / (given + 1)).log(), loss
            weight.data += velocity
            bias.data += shift

    @torch.no_grad()
    def check(self, batches: Iterable[Sequence[Utterance]], steps: int) -> Check:
        loss, references, hypotheses = 0.0, [], []
        for batch in batches:
            logs = self.log_probabilities(batch)
            loss += float(self.loss(batch, logs))
            references += [text for _, text in batch]
            hypotheses += [collapse(x.argmax(dim=1).cpu().numpy(), self.characters) for x in logs]
        wanted, written = (sum(map(len, texts)) for texts in (references, hypotheses))
        return Check(steps, loss / wanted, jiwer.cer(references, hypotheses), written / wanted)

    def head(self) -> CtcHead:
        parts = self.mean, self.scale, self.weight @ self.whiten, self.bias
        return CtcHead(self.characters, *(part.detach().cpu().numpy().copy() for part in parts))


def train_head(
    train: Stream,
    validation: Stream,
    schedule: Schedule,
    seed: int,
    device: torch.device,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> tuple[CtcHead, list[Check], bool]:
    """Return the head of the lowest validation CER, every check, and whether training converged."""
    learner = Learner(train([0]), device)
    weights = [learner.weight, learner.bias]
    adam = torch.optim.Adam(weights)
    group, stopping = adam.param_groups[0], Stopping(schedule.patience)
    group["lr"], size = schedule.learning_rate, schedule.batch_frames
    steps = int(np.clip(learner.frames / size, *ROUND_STEPS))
    progress(0, schedule.max_rounds)
    learner.settle(lambda: islice(_batches(train([0]), size), ROUND_STEPS[1]))
    batches = (batch for epoch in count(1) for batch in _batches(train([seed, epoch]), size))
    checks: list[Check] = []
    while len(checks) < schedule.max_rounds and not stopping.converged:
        progress(len(checks), schedule.max_rounds)
        totals = [torch.zeros_like(x) for x in weights]
        for batch in islice(batches, steps):
            adam.zero_grad()
            (learner.loss(batch, learner.log_probabilities(batch)) / size).backward()
            adam.step()
            totals = [total + x.detach() for total, x in zip(totals, weights, strict=True)]
        # A round's mean has less of the last batches' noise than its end has.
        mean = copy(learner)
        mean.weight, mean.bias = (total / steps for total in totals)
        checks.append(mean.check(_batches(validation([0]), size), steps * (len(checks) + 1)))
        if checks[-1] is best_check(checks):
            head = mean.head()
        if stopping.slow_down(checks[-1]):
            group["lr"] /= 3
    progress(1, 1)
    return head, checks, stopping.converged


def best_check(checks: Sequence[Check]) -> Check:
    return min(checks, key=lambda check: (check.cer, check.loss))


def _whitening(moments: Tensor, scale: Tensor) -> Tensor:
    """moments: the summed outer products of frames that have a 1 put before them."""
    moments = moments / moments[0, 0]
    covariance = moments[1:, 1:] - moments[0, 1:].outer(moments[0, 1:])
    variances, axes = torch.linalg.eigh(covariance / scale.outer(scale))
    return (axes * (variances.clip(0) + RIDGE).rsqrt() @ axes.T).float()


def _batches(utterances: Iterable[Utterance], frames: int) -> Iterator[list[Utterance]]:
    batch: list[Utterance] = []
    for utterance in utterances:
        if batch and sum(len(x) for x, _ in [*batch, utterance]) > frames:
            yield batch
            batch = []
        batch.append(utterance)
    if batch:
        yield batch

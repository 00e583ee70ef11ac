"""Training a top-k sparse coder, with passes over only the k active features of each clip."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from atlas.analyses.coder import Recipe, SparseCoder, scaling

PARAMETERS = ("encoder", "encoder_bias", "decoder", "decoder_bias")
MOMENTS = ("step", "exp_avg", "exp_avg_sq")  # Adam's state, by torch's names
STEPS_AHEAD = 500  # the fewest steps whose rows go to the device in one copy


def gradients(
    weights: Mapping[str, Tensor], x: Tensor, y: Tensor, k: int, dtype: torch.dtype
) -> dict[str, Tensor]:
    """Return the gradients of the mean over clips of the squared distance from `y`.

    Only the encoder's forward product is dense, and only it runs in `dtype`.
    """
    encoder, encoder_bias, decoder, decoder_bias = (weights[name] for name in PARAMETERS)
    before = F.linear(x.to(dtype), encoder.to(dtype), encoder_bias.to(dtype))
    values, chosen = before.float().topk(k, sorted=False)
    with torch.enable_grad():
        values = values.relu_().requires_grad_()
        decoded = F.embedding_bag(chosen, decoder, per_sample_weights=values, mode="sum")
    by_output = (decoded.detach() + decoder_bias - y) * (2 / len(x))
    by_value = torch.autograd.grad(decoded, values, by_output)[0] * (values > 0)

    # A feature's gradient is a weighted sum over the clips that chose it, which is a bag too.
    features, order = chosen.flatten().sort(stable=True)
    starts = torch.searchsorted(features, torch.arange(len(encoder), device=x.device))
    clips = order // k

    def summed(rows: Tensor, factors: Tensor) -> Tensor:
        factors = factors.detach().flatten()[order]
        return F.embedding_bag(clips, rows, starts, per_sample_weights=factors, mode="sum")

    return {
        "encoder": summed(x, by_value),
        "encoder_bias": summed(x.new_ones(len(x), 1), by_value)[:, 0],
        "decoder": summed(by_output, values),
        "decoder_bias": by_output.sum(dim=0),
    }


def best_gain(rows: Tensor, x: Tensor, k: int) -> float:
    """Return the factor on an encoder of `rows` at which a decoder of `rows` rebuilds `x` best.

    The rows overlap, so unscaled they overshoot, and many steps would go to undoing that.
    """
    values, chosen = (x @ rows.T).topk(k)
    decoded = F.embedding_bag(chosen, rows, per_sample_weights=values.relu(), mode="sum")
    return float(((decoded * x).sum() / decoded.square().sum()).nan_to_num(1))


class Trainer:
    """Fits `outputs` from `inputs`, both (clips, width). Without `outputs` it is an autoencoder.

    A step depends only on the state and its own number, so a restored run ends as an unbroken one.
    """

    def __init__(
        self,
        inputs: NDArray,
        outputs: NDArray | None,
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.recipe, self.dtype = recipe.for_width(inputs.shape[1]), dtype
        self.done, self.steps = 0, recipe.steps(len(inputs))
        sides = [inputs] if outputs is None else [inputs, outputs]
        self.scalings = [scaling(side) for side in sides]
        scaled = [
            torch.as_tensor((side - mean) / scale, dtype=torch.float32, device=device)
            for side, (mean, scale) in zip(sides, self.scalings, strict=True)
        ]
        self.x, self.y = scaled[0], scaled[-1]
        self.orders: dict[int, Tensor] = {}  # of the rows, by epoch
        features = recipe.expansion * inputs.shape[1]
        generator = torch.Generator().manual_seed(recipe.seed)
        rows = [F.normalize(torch.randn(features, x.shape[1], generator=generator)) for x in sides]
        sample = self.x[self.batch(0)].cpu()
        gain = best_gain(rows[0], sample, self.recipe.first_k) if outputs is None else 1
        first = gain * rows[0], torch.zeros(features), rows[-1], torch.zeros(self.y.shape[1])
        self.weights = {name: x.to(device) for name, x in zip(PARAMETERS, first, strict=True)}
        self.adam = torch.optim.Adam(self.weights.values(), recipe.learning_rate, fused=True)

    def batch(self, step: int) -> Tensor:
        """Return a step's rows. An epoch's batches are of equal size, to within one."""
        batches = math.ceil(len(self.x) / self.recipe.batch_size)
        epoch, place = divmod(step, batches)
        if epoch not in self.orders:
            epochs = range(epoch, epoch + math.ceil(STEPS_AHEAD / batches))
            shufflers = (np.random.default_rng([self.recipe.seed, one]) for one in epochs)
            orders = np.stack([shuffler.permutation(len(self.x)) for shuffler in shufflers])
            placed = torch.as_tensor(orders, device=self.x.device)
            self.orders = dict(zip(epochs, placed, strict=True))
        return self.orders[epoch][place::batches]

    def step(self) -> None:
        rows, k = self.batch(self.done), self.recipe.k_at(self.done, self.steps)
        found = gradients(self.weights, self.x[rows], self.y[rows], k, self.dtype)
        for name, weight in self.weights.items():
            weight.grad = found[name]
        self.adam.step()
        self.adam.zero_grad()  # the next step then reuses their memory, and asks for no new pages
        decoder = self.weights["decoder"]
        decoder *= decoder.norm(dim=1, keepdim=True).reciprocal_()
        self.done += 1

    def run(self, after_step: Callable[[], None] = lambda: None) -> SparseCoder:
        while self.done < self.steps:
            self.step()
            after_step()
        return self.coder()

    def coder(self) -> SparseCoder:
        (input_mean, input_scale), (output_mean, output_scale) = self.scalings[0], self.scalings[-1]
        return SparseCoder(
            k=self.recipe.k,
            input_mean=input_mean,
            input_scale=input_scale,
            output_mean=output_mean,
            output_scale=output_scale,
            **{name: weight.cpu().numpy() for name, weight in self.weights.items()},
        )

    def state(self) -> dict[str, NDArray]:
        """Return a copy of all that `restore` needs. At least one step must have been made."""
        tensors = dict(self.weights)
        for name, weight in self.weights.items():
            tensors |= {f"{name}.{moment}": self.adam.state[weight][moment] for moment in MOMENTS}
        arrays = {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"done": np.array([self.done])}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(torch.tensor(state[name]))
            self.adam.state[weight] = {
                moment: torch.tensor(state[f"{name}.{moment}"], device=weight.device)
                for moment in MOMENTS
            }
        self.done = int(state["done"][0])

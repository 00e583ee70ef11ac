"""An encoder on a transformers model's own forward pass, which is paused after each block.

Each window has a pass of its own, so its frames cannot depend on its neighbours. Whatever the model
does around its blocks, such as masks, positions or subsampling, stays the model's own code.
"""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import safetensors.torch
import torch
from greenlet import getcurrent, greenlet
from torch import Tensor, nn

from atlas.audio import Wave
from atlas.encoders.base import Encoder, Frames

Inputs = dict[str, Tensor]  # of one window, as a batch of one


@dataclass(frozen=True)
class Traced(Frames):
    """Frames with their prepared windows. To edit them for `above`, use `dataclasses.replace`."""

    prepared: Sequence[Tensor]


class ForwardEncoder(Encoder):
    """A subclass defines `readout`, `load` and `blocks`, and overrides the next four if it must."""

    def __init__(self, model: Any, extractor: Any, dtype: torch.dtype, window_samples: int) -> None:
        """model: in float32 and eval mode, on its device. With bfloat16, its blocks autocast."""
        super().__init__(next(model.parameters()).device, dtype)
        self.model, self.extractor = model, extractor
        self.sample_rate, self.window_samples = int(extractor.sampling_rate), window_samples

    @abstractmethod
    def blocks(self) -> Sequence[nn.Module]:
        """Return the modules whose outputs are layers 1, 2, ... The first's input is layer 0."""

    def inputs(self, window: Wave) -> Inputs:
        """Return a window's tensors. Runs on the CPU, in the decoding threads."""
        return dict(self.extractor(window, sampling_rate=self.sample_rate, return_tensors="pt"))

    def forward(self, inputs: Inputs) -> object:
        """Run the model. The pass is abandoned after the last block that is asked for."""
        return self.model(**inputs)

    def width_axis(self, layer: int) -> int:
        """Return the axis of a block's tensor that is its width. The others count frames."""
        return -1

    def read(self, frames: Tensor, layer: int, inputs: Inputs) -> Tensor:
        """Return the layer, from a block's (frames, width).

        It may drop frames from the end. At the last layer it may also apply a final norm.
        """
        return frames

    def prepare(self, window: Wave) -> Tensor:
        """Return the bytes of the window's inputs, since these must travel as one tensor."""
        inputs = {name: x.contiguous().clone() for name, x in self.inputs(window).items()}
        return torch.frombuffer(bytearray(safetensors.torch.save(inputs)), dtype=torch.uint8)

    def embed(self, inputs: Sequence[Tensor]) -> Frames:
        with closing(self._layers(inputs)) as layers:
            return next(layers)

    def layers(self, inputs: Sequence[Tensor]) -> Iterator[Frames]:
        return self._layers(inputs)

    def above(self, frames: Frames, layer: int) -> Iterator[Frames]:
        """The blocks below run again, since the pass may carry more than frames between them."""
        if not isinstance(frames, Traced):
            raise TypeError("expected this encoder's own frames, edited with dataclasses.replace")
        if layer < len(self._watched):
            yield from self._layers(frames.prepared, frames, layer)

    def states(self, inputs: Inputs) -> Generator[Tensor, None, None]:
        """Yield the model's own tensor at each layer. An edit in place reaches the later blocks."""
        # Not a partial: torch's tracer needs a caller's frame above `forward`.
        blocks, running = self._watched, _Pass(lambda: self.forward(inputs))
        try:
            for layer, expected in enumerate([None, *blocks]):
                mixed = layer > 0 and self.dtype == torch.bfloat16
                with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
                    paused = running.switch()
                if running.dead or paused[0] is not expected:
                    raise RuntimeError("its forward pass does not run each block once, in order")
                yield paused[1]
        finally:
            # Unwinding leaves the model's own `no_grad`, which sets the mode that it had found.
            with torch.set_grad_enabled(torch.is_grad_enabled()):
                running.throw()

    def _layers(
        self, prepared: Sequence[Tensor], edited: Frames | None = None, at: int = -1
    ) -> Generator[Frames, None, None]:
        """Yield the layers after `at`, whose frames are replaced by `edited`."""
        windows = [self._unpacked(window) for window in prepared]
        with ExitStack() as stack:
            passes = [stack.enter_context(closing(self.states(inputs))) for inputs in windows]
            for layer, states in enumerate(zip(*passes, strict=True)):
                views = [state.movedim(self.width_axis(layer), -1) for state in states]
                if edited and layer == at:
                    edits = edited.values.split(list(edited.lengths))
                    for view, edit in zip(views, edits, strict=True):
                        rest = view.flatten(0, -2)[len(edit) :]
                        view.copy_(torch.cat([edit, rest]).view(view.shape))
                elif layer > at:
                    pairs = zip(views, windows, strict=True)
                    found = [self.read(x.flatten(0, -2).float(), layer, own) for x, own in pairs]
                    yield Traced(torch.cat(found), [len(x) for x in found], prepared)

    def _unpacked(self, prepared: Tensor) -> Inputs:
        inputs = safetensors.torch.load(prepared.cpu().numpy().tobytes())
        return {name: x.to(self.device) for name, x in inputs.items()}

    @cached_property
    def _watched(self) -> list[nn.Module]:
        """Return the blocks, with hooks that do nothing outside our passes."""
        blocks = list(self.blocks())
        blocks[0].register_forward_pre_hook(_before, with_kwargs=True)
        for block in dict.fromkeys(blocks):
            block.register_forward_hook(_after)
        return blocks


class _Pass(greenlet):
    """A thread would not do: torch's modes, and its count of operations, are each thread's own."""

    def __init__(self, forward: Callable[[], object]) -> None:
        super().__init__(forward)
        self.begun, self.caller = False, getcurrent()

    def pause(self, after: nn.Module | None, given: Any) -> None:
        self.begun = True
        self.caller.switch((after, _first_tensor(given)))


def _before(_: nn.Module, arguments: tuple, keywords: Mapping[str, Any]) -> None:
    if isinstance(running := getcurrent(), _Pass) and not running.begun:
        running.pause(None, [*arguments, keywords.get("hidden_states"), *keywords.values()])


def _after(block: nn.Module, _: tuple, output: Any) -> None:
    if isinstance(running := getcurrent(), _Pass):
        running.pause(block, output)


def _first_tensor(given: Any) -> Tensor:
    items = given.values() if isinstance(given, Mapping) else given
    for item in [given] if isinstance(given, Tensor) else items:
        if isinstance(item, Tensor):
            return item
    raise RuntimeError("a block does not take and return a tensor")

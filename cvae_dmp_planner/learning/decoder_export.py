"""The decoder as TorchScript, which the planner runs and libtorch loads, and as a `torch.export` program."""

import inspect
import io
import textwrap

import torch
from torch import Tensor  # noqa: F401  `define` resolves the names in Decoder's source in this module.

from cvae_dmp_planner.learning.cvae import Decoder


class ScriptedDecoder(torch.jit.ScriptModule):
    """Compiled from the source of `Decoder`'s methods. It shares the layers and buffers of `decoder`."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.first, self.second, self.last = decoder.first, decoder.second, decoder.last
        # Only the weight is used, and compiling nn.Embedding.forward raises a FutureWarning.
        self.labels = torch.nn.Module()
        self.labels.weight = decoder.labels.weight
        for name, buffer in decoder.named_buffers():
            self.register_buffer(name, buffer)
        self.training = decoder.training
        for method in (Decoder.forward, Decoder.sample_logits, Decoder.logits):
            self.define(textwrap.dedent(inspect.getsource(method)))


def serialize_torchscript(decoder: Decoder, extra_files: dict[str, str]) -> bytes:
    """Return an archive for `torch::jit::load`, with `extra_files` as {name: text}."""
    return ScriptedDecoder(decoder).save_to_buffer(_extra_files=extra_files)


def serialize_exported_program(decoder: Decoder, extra_files: dict[str, str]) -> bytes:
    """Return an archive for `torch.export.load`. The batch size and the label are dynamic."""
    dynamic = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        decoder,
        (torch.zeros(2, decoder.prior_mean.shape[1]), len(decoder.prior_mean) - 1),
        dynamic_shapes={"noise": {0: dynamic}, "label": dynamic},
    )
    torch.export.save(program, archive := io.BytesIO(), extra_files=extra_files)
    return archive.getvalue()

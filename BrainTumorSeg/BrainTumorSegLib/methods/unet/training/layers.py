"""The U-Net in torch, layer for layer as in `network`. Feature maps are [sample, z, y, x, channel]."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...model_file import Arrays
from ..network import CHANNELS

_BLOCKS = {"enc4": 48, "enc8": 96, "enc16": 128, "dec16": 128, "dec8": 96, "dec4": 48, "dec2": 32}
_LAYERS = {  # size, channels in, channels out
    "stem": (1, CHANNELS, 32),
    "down4": (2, 32, 48),
    "down8": (2, 48, 96),
    "mirror8": (1, 192, 96),
    "down16": (2, 96, 128),
    "context": (1, 128, 128),
    "up8": (1, 128, 96),
    "up4": (1, 96, 48),
    "head4": (1, 48, 3),
    "up2": (1, 48, 32),
    "mix2": (3, 32, 32),
    "detail": (1, 32 + CHANNELS, 64),
    "head1": (1, 64, 24),
} | {f"{block}_{half}": (3, width, width) for block, width in _BLOCKS.items() for half in "ab"}
_NEVER_NORMALISED = ("context", "head4", "head1")
_FIRST_LOG_ODDS = -4.0  # tumour is rare


class _Convolution(nn.Module):
    """Size 1 is pointwise, size 2 has stride 2, and size 3 pads with zeros."""

    def __init__(self, shape: tuple[int, int, int], normalised: bool) -> None:
        super().__init__()
        size, inputs, outputs = shape
        self.weight = nn.Parameter(torch.randn(size, size, size, inputs, outputs) / (size**3 * inputs) ** 0.5)
        self.bias = None if normalised else nn.Parameter(torch.zeros(outputs))
        self.norm = nn.BatchNorm1d(outputs, momentum=0.03) if normalised else None

    def forward(self, values: Tensor) -> Tensor:
        if len(self.weight) == 3:
            kernel = self.weight.permute(4, 3, 0, 1, 2).contiguous(memory_format=torch.channels_last_3d)
            values = functional.conv3d(values.movedim(-1, 1), kernel, self.bias, padding=1).movedim(1, -1)
        else:
            if len(self.weight) == 2:
                values = _in_pairs(values).permute(0, 1, 3, 5, 2, 4, 6, 7).flatten(4)
            values = functional.linear(values, self.weight.flatten(0, 3).T, self.bias)
        return values if self.norm is None else self.norm(values.flatten(0, 3)).view(values.shape)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias that do the work of the convolution and its normalisation."""
        if self.norm is None:
            assert self.bias is not None
            return self.weight, self.bias
        assert self.norm.running_var is not None
        assert self.norm.running_mean is not None
        scale = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return self.weight * scale, self.norm.bias - self.norm.running_mean * scale


class UNet(nn.ModuleDict):
    """With random weights, and batch normalisation unless that is `folded` into them."""

    def __init__(self, *, folded: bool = False) -> None:
        normalised = {name: not folded and name not in _NEVER_NORMALISED for name in _LAYERS}
        super().__init__({name: _Convolution(_LAYERS[name], normalised[name]) for name in _LAYERS})
        for head in ("head4", "head1"):
            nn.init.constant_(self.get_parameter(f"{head}.bias"), _FIRST_LOG_ODDS)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "UNet":
        network = cls(folded=True)
        network.load_state_dict({name: torch.tensor(arrays[name.replace("_", ".")]) for name in network.state_dict()})
        return network

    @torch.no_grad()
    def to_arrays(self) -> dict[str, np.ndarray]:
        """The weights as a model file holds them."""
        arrays = {}
        for name, layer in self.items():
            assert isinstance(layer, _Convolution)
            weight, bias = layer.folded()
            arrays[f"{name.replace('_', '.')}.weight"] = weight.half().numpy(force=True)
            arrays[f"{name.replace('_', '.')}.bias"] = bias.clone().numpy(force=True)
        return arrays

    def first_features(self, cells: Tensor) -> Tensor:
        return self["stem"](cells).relu()

    def context_features(self, first: Tensor) -> Tensor:
        """From the first layer's features at 2 mm, through 16 mm, and back to 4 mm."""
        b = self._block("enc4", self["down4"](first).relu())
        c = self["down8"](b).relu()
        c = self._block("enc8", self["mirror8"](torch.cat([c, c.flip(3)], -1)).relu())
        d = self._block("enc16", self["down16"](c).relu())
        d = self._block("dec16", (d + self["context"](d.amax((1, 2, 3), keepdim=True))).relu())
        c = self._block("dec8", _add_enlarged(c, self["up8"](d)))
        return _add_enlarged(b, self["up4"](c))

    def coarse(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """The features at 4 mm, and the log odds as [sample, region, z, y, x]."""
        features = self._block("dec4", context)
        return features, self["head4"](features).movedim(-1, 1)

    def fine(self, cells: Tensor, first: Tensor, features: Tensor) -> Tensor:
        """The log odds at 1 mm as [sample, region, z, y, x], in a box that all three cover."""
        f = self._block("dec2", self["mix2"](_add_enlarged(first, self["up2"](features))).relu())
        log_odds = self["head1"](self["detail"](torch.cat([f, cells], -1)).relu()).unflatten(-1, (3, 2, 2, 2))
        return log_odds.permute(0, 4, 1, 5, 2, 6, 3, 7).reshape(len(f), 3, *(2 * length for length in f.shape[1:4]))

    def _block(self, name: str, values: Tensor) -> Tensor:
        return (values + self[f"{name}_b"](self[f"{name}_a"](values).relu())).relu()


def _in_pairs(values: Tensor) -> Tensor:
    """As [sample, z, dz, y, dy, x, dx, channel]."""
    return values.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).unflatten(1, (-1, 2))


def _add_enlarged(values: Tensor, coarser: Tensor) -> Tensor:
    return (_in_pairs(values) + coarser[:, :, None, :, None, :, None]).relu().reshape(values.shape)

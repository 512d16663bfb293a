"""The network: a small U-Net that gives the change to make to a slice with unit noise."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

#: Channels, and residual blocks on the way down and up, at 1/2, 1/4 and 1/8 of the size.
WIDTHS, DOWN, UP = (32, 64, 96), (1, 1, 2), (1, 2)
# Differences beyond this many noise levels all look alike, so no image is brighter than training.
_SATURATION = 24.0
# No pixel moves by more than this many noise levels.
_MOST_CHANGE = 5.0
_GATES = 3


class Conv(nn.Module):
    """A convolution whose weights are a matrix, as Muon wants."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1):
        super().__init__()
        self.shape, self.stride = (outputs, size, size, inputs), stride
        fan = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan) * gain / fan**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def kernel(self) -> Tensor:
        return self.weight.view(self.shape).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        padding = (self.shape[1] - self.stride) // 2
        return F.conv2d(x, self.kernel(), self.bias, self.stride, padding)


class Enlarge(Conv):
    """Makes each pixel four, each by weights of its own."""

    def __init__(self, inputs: int, outputs: int):
        super().__init__(inputs, 4 * outputs, 1, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return F.pixel_shuffle(super().forward(x), 2)
        # The same, in the form that ONNX Runtime runs faster. A channel of ones bears the biases.
        kernel = torch.cat([self.weight, self.bias[:, None]], 1).T.reshape(
            self.shape[3] + 1, -1, 2, 2
        )
        return F.conv_transpose2d(F.pad(x, (0, 0, 0, 0, 0, 1), value=1), kernel, stride=2)


class Differences(nn.Module):
    """Filters whose weights sum to zero, so that adding a constant to the image changes nothing.

    They take `slices` of `cells` channels each. Those beside the middle one come as differences
    from it, and start with no weight, so that a network for stacks can start as one for planes.
    """

    def __init__(self, cells: int, slices: int, outputs: int):
        super().__init__()
        self.own = nn.Parameter(torch.randn(outputs, cells, 3, 3) / (9 * cells) ** 0.5)
        self.beside = nn.Parameter(torch.zeros(outputs, cells * (slices - 1), 3, 3))

    def forward(self, padded: Tensor, scale: float = 1) -> Tensor:
        own = self.own - self.own.mean((1, 2, 3), keepdim=True)
        kernel = torch.cat([own, self.beside], 1) if self.beside.shape[1] else own
        return F.conv2d(padded, kernel * scale)


class Block(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.first = Conv(width, width, 3, gain=1.4)
        self.second = Conv(width, width, 3, gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.relu(self.first(x)))


class UNet(nn.Module):
    """Each level is given the image at its own scale, and the noise's correlation as a bias.

    The change is a predicted image plus gated filters of the input, which make it easy both to
    remove all the noise of a flat area and to leave a bright detail alone.
    """

    def __init__(self, slices: int, lags: int):
        super().__init__()
        self.slices = slices
        self.look = nn.ModuleList(
            Differences(1 if level else 4, slices, width) for level, width in enumerate(WIDTHS)
        )
        self.condition = nn.Sequential(nn.Linear(lags, 48), nn.SiLU(), nn.Linear(48, sum(WIDTHS)))
        self.down, self.up = (
            nn.ModuleList(
                nn.Sequential(*(Block(width) for _ in range(count)))
                for width, count in zip(WIDTHS, counts, strict=False)
            )
            for counts in (DOWN, UP)
        )
        steps = list(pairwise(WIDTHS))
        self.shrink = nn.ModuleList(Conv(fine, coarse, 2, stride=2) for fine, coarse in steps)
        self.enlarge = nn.ModuleList(Enlarge(coarse, fine) for fine, coarse in steps)
        self.filters = Differences(4, slices, 4 * _GATES)
        self.head = Conv(WIDTHS[0], 4 * (1 + _GATES), 3, gain=0.02)

    def forward(self, slices: Tensor, lags: Tensor) -> Tensor:
        """(N, slices, Y, X) and (N, lags) give (N, 1, Y, X). Y and X are multiples of 8.

        The first slice is the one to denoise, and the rest are differences from it.
        """
        quick = torch.autocast("cpu", torch.bfloat16, enabled=self.training)
        kind = torch.bfloat16 if self.training else torch.float32
        biases = self.condition(lags)[..., None, None].split(WIDTHS, 1)
        cells = _padded(F.pixel_unshuffle(slices, 2))
        pooled, skips, x = F.avg_pool2d(slices, 2), [], None
        for level, (look, bias) in enumerate(zip(self.look, biases, strict=True)):
            if level:
                pooled = F.avg_pool2d(pooled, 2)
            # Averaging lowers the noise, which the scale makes good.
            seen = (
                look(_padded(pooled), 2**level / _SATURATION)
                if level
                else look(cells, 1 / _SATURATION)
            )
            seen = torch.tanh(seen.to(kind)) * (_SATURATION / 2) + bias.to(kind)
            with quick:
                x = self.down[level](seen if x is None else seen + self.shrink[level - 1](x))
            skips.append(x)
        with quick:
            for level in reversed(range(len(self.up))):
                x = self.up[level](skips[level] + self.enlarge[level](x))
            head = self.head(x)
        change, *gates = head.float().split(4, 1)
        filtered = torch.tanh(self.filters(cells, 1 / _SATURATION)) * _SATURATION
        for gate, part in zip(gates, filtered.split(4, 1), strict=True):
            change = change + torch.sigmoid(gate) * part
        change = F.pixel_shuffle(change, 2)
        return change if self.training else change.clamp(-_MOST_CHANGE, _MOST_CHANGE)


def _padded(x: Tensor) -> Tensor:
    return F.pad(x, (1, 1, 1, 1), mode="replicate").contiguous(memory_format=torch.channels_last)

"""The first blocks of DINOv2, which all classifiers read through."""

import numpy as np
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import LayerNorm
from timm.models.vision_transformer import Block
from torch import nn

from .configuration_fpdf import TrunkConfig

PATCH_SIDE = 14
FACE_GRID = 16


def to_pixel_values(crops: np.ndarray, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """Turn `(batch, side, side, 3)` uint8 RGB into what the image processor would give."""
    mean = torch.tensor(IMAGENET_DEFAULT_MEAN, device=device)[:, None, None] * 255
    deviation = torch.tensor(IMAGENET_DEFAULT_STD, device=device)[:, None, None] * 255
    pixels = torch.from_numpy(crops).to(device).permute(0, 3, 1, 2).contiguous()
    return ((pixels - mean) / deviation).to(dtype)


class Trunk(nn.Module):
    """Gives the tokens of every second block side by side, standardised per channel.

    Traces of forgery show in the middle layers, and fade in the last ones.
    """

    token_mean: torch.Tensor
    token_deviation: torch.Tensor

    def __init__(self, config: TrunkConfig) -> None:
        super().__init__()
        width = config.trunk_width
        self.patch_embedding = nn.Conv2d(3, width, PATCH_SIDE, stride=PATCH_SIDE)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, width, FACE_GRID, FACE_GRID))
        self.blocks = nn.ModuleList(
            Block(width, config.trunk_heads, qkv_bias=True, init_values=1.0, norm_layer=LayerNorm)
            for _ in range(config.trunk_depth)
        )
        self.tap_norm = nn.LayerNorm(width, elementwise_affine=False)
        self.register_buffer("token_mean", torch.zeros(config.token_size))
        self.register_buffer("token_deviation", torch.ones(config.token_size))

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        """Map `(batch, 3, side, side)` to `(batch, 1 + patches, token_size)`, class token first."""
        patches = self.patch_embedding(pixel_values.to(self.positions.dtype))
        positions = nn.functional.interpolate(
            self.positions.float(), size=patches.shape[2:], mode="bicubic"
        )
        tokens = (patches + positions.to(self.positions.dtype)).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        taps = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index % 2:
                taps.append(self.tap_norm(tokens))
        return (torch.cat(taps, dim=-1) - self.token_mean) / self.token_deviation

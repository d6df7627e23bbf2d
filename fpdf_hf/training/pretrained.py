"""The public weights that the classifiers start from."""

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ..models.configuration_fpdf import TrunkConfig
from ..models.modeling_part_classifier import RESNET
from ..models.trunk import FACE_GRID, Trunk

DINOV2 = "facebook/dinov2-small"
_BLOCK_NAMES = {
    "attn.proj": "attention.output.dense",
    "ls1.gamma": "layer_scale1.lambda1",
    "ls2.gamma": "layer_scale2.lambda1",
}


def dinov2_trunk() -> Trunk:
    """The first blocks of DINOv2-small, not yet standardised."""
    source = load_file(hf_hub_download(DINOV2, "model.safetensors"))
    trunk = Trunk(TrunkConfig())
    weights = trunk.state_dict()
    for name in (name for name in weights if name.startswith("blocks")):
        theirs = name.replace("blocks", "encoder.layer")
        for ours, other in _BLOCK_NAMES.items():
            theirs = theirs.replace(ours, other)
        fused = ("query", "key", "value") if "qkv" in name else ("",)
        pieces = [source[theirs.replace("attn.qkv", f"attention.attention.{p}")] for p in fused]
        weights[name] = torch.cat(pieces)
    for name in ("weight", "bias"):
        weights[f"patch_embedding.{name}"] = source[
            f"embeddings.patch_embeddings.projection.{name}"
        ]
    positions = source["embeddings.position_embeddings"]
    weights["class_token"] = source["embeddings.cls_token"] + positions[:, :1]
    grid = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
    weights["positions"] = torch.nn.functional.interpolate(grid, FACE_GRID, mode="bicubic")
    trunk.load_state_dict(weights)
    return trunk.eval()


def resnet_weights() -> dict[str, torch.Tensor]:
    return timm.create_model(RESNET, pretrained=True, num_classes=0).state_dict()

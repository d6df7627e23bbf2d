"""The YOLOv8 that finds faces and their visible parts. No ultralytics type leaves this file."""

import copy
import threading
from dataclasses import dataclass

import torch
from transformers.utils import ModelOutput

from .configuration_fpdf import CORNEA_ENLARGEMENT, PartDetectorConfig
from .geometry import PART_KINDS
from .modeling_base import FpdfPreTrainedModel
from .scout import Scout
from .yolo_import import contained_import

with contained_import():
    from ultralytics.nn.tasks import DetectionModel

# ultralytics keeps the anchors of the current input on the module itself.
_ANCHORS = threading.Lock()


@dataclass
class PartDetectorOutput(ModelOutput):
    """Every candidate, before suppression.

    Attributes:
        boxes_xyxy: `(batch, candidates, 4)`, in pixels of the input.
        scores: `(batch, candidates, 7)`, the confidence of a candidate's best label, else 0.
    """

    boxes_xyxy: torch.Tensor | None = None
    scores: torch.Tensor | None = None


class PartDetector(FpdfPreTrainedModel):
    config_class = PartDetectorConfig

    def __init__(self, config: PartDetectorConfig) -> None:
        super().__init__(config)
        # Building runs a forward pass, which the meta device of `from_pretrained` cannot.
        with torch.device("cpu"):
            description = copy.deepcopy(config.architecture) or "yolov8n.yaml"
            self.yolo = DetectionModel(description, nc=len(PART_KINDS), verbose=False)
        config.architecture = self.yolo.yaml
        # Cached anchors would go stale when the model moves to another device.
        self.yolo.model[-1].dynamic = True
        self.scout = Scout(config.scout_width) if config.scout_width else None
        self.post_init()

    def forward(self, pixel_values: torch.Tensor) -> PartDetectorOutput:
        """Scan `(batch, 3, height, width)` RGB from 0 to 1; both sides are multiples of 32."""
        with _ANCHORS:
            candidates = self.yolo(pixel_values.to(self.dtype))[0].transpose(1, 2).float()
        middle, extent, scores = candidates.split([2, 2, len(PART_KINDS)], dim=-1)
        confidence, kind = scores.max(dim=-1, keepdim=True)
        reach = (
            torch.where(kind == PART_KINDS.index("cornea"), extent / CORNEA_ENLARGEMENT, extent) / 2
        )
        boxes = torch.cat([middle - reach, middle + reach], dim=-1)
        return PartDetectorOutput(boxes_xyxy=boxes, scores=scores * (scores >= confidence))

"""The part detector's image processor, which also turns its output into detections."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .arranging import suppress
from .geometry import PART_KINDS, map_box, similarity
from .image_processing_crops import CropImageProcessor


class PartDetectorImageProcessor(CropImageProcessor):
    size = {"height": 192, "width": 192}  # noqa: RUF012
    do_normalize = False

    def post_process_object_detection(
        self, outputs: Any, threshold: float = 0.5, target_sizes: Sequence[Any] | None = None
    ) -> list[dict[str, torch.Tensor]]:
        """Give each picture's `scores`, `labels` and `boxes`, for its `(height, width)`."""
        side = np.array([self.size["width"], self.size["height"]])
        results = []
        for index, (boxes, scores) in enumerate(
            zip(outputs.boxes_xyxy, outputs.scores, strict=True)
        ):
            extent = side if target_sizes is None else np.array(target_sizes[index])[::-1]
            to_picture = similarity(side / 2, extent / 2, (extent / side).max())
            found = suppress(boxes.numpy(force=True), scores.numpy(force=True), threshold)
            mapped = np.array([map_box(one.box, to_picture) for one in found], np.float32)
            results.append(
                {
                    "scores": torch.tensor([one.confidence for one in found]),
                    "labels": torch.tensor([PART_KINDS.index(one.kind) for one in found]).long(),
                    "boxes": torch.from_numpy(mapped).view(-1, 4),
                }
            )
        return results

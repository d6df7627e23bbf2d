import numpy as np
import pytest
from support import head, used

from fpdf_hf.training.conditions import PAPER_CONDITIONS

EYES, LOWER = {"left_eye", "right_eye"}, {"nose", "mouth"}


@pytest.mark.parametrize("extent", ["small", "large"])
@pytest.mark.parametrize(
    ("cover", "hidden", "seen"), [("eye", EYES, {"mouth"}), ("nose_mouth", LOWER, EYES)]
)
def test_the_papers_covers_hide_their_own_parts_only(detector, extent, cover, hidden, seen):
    pixels = np.array(head(512))
    parts = detector(pixels).faces[0].parts
    boxes = {part.name: np.array(part.box_xyxy) for part in parts if part.box_xyxy}
    [face] = detector(PAPER_CONDITIONS[f"{extent}_{cover}_cover"](pixels, boxes)).faces
    assert used(face) >= seen and not used(face) & hidden

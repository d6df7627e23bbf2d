"""Finding faces in a picture, then the visible parts in each enlarged face."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch

from .arranging import Detection, lean_degrees, name_parts, parts_of, suppress
from .configuration_fpdf import PartDetectorConfig
from .cropping import cut, levelled, resized, square_around
from .geometry import (
    PADDING_GREY,
    Box,
    area,
    clip_box,
    intersection,
    iou,
    map_box,
    similarity,
    size,
)
from .scout import SCOUT_STRIDE, is_marked, windows

MAX_FACES = 64
SMALLEST_FACE = 48
# The detector sees faces from about 12 px, so the finest scan shows the smallest at 16.
_FINEST_SCALE = 16 / SMALLEST_FACE
_COARSEST_SIDE = 128
_TILE_SIDE, _TILE_OVERLAP = 1024, 128
# A smaller level is searched whole, which is quick enough.
_SCOUTED_PIXELS = 640**2
_PROPOSAL_THRESHOLD = 0.08
_DETECTION_FLOOR = 0.25
_LIKELY_PROPOSAL = 0.5
_PROOF_OF_FACE, _SURE_FACE = 0.4, 0.85
_ZOOM_MARGIN = 1.4
_LARGEST_FACE = 720
_UPRIGHT_DEGREES = 20
_BATCH_PIXELS = 2**20

Network = Callable[[torch.Tensor], Sequence[torch.Tensor]]


@dataclass(frozen=True)
class Portrait:
    """One face, upright: its `parts` are boxes in `pixels`, which `to_picture` maps back."""

    pixels: np.ndarray
    parts: dict[str, Detection]
    to_picture: np.ndarray = field(default_factory=lambda: np.eye(3))

    def box_in_picture(self, name: str) -> Box:
        return map_box(self.parts[name].box, self.to_picture)


@dataclass(frozen=True)
class Found:
    """A picture's faces, largest first, and how many likely ones passed `MAX_FACES`."""

    portraits: list[Portrait]
    faces_left_out: int


@dataclass(frozen=True)
class _Scan:
    """A piece of a picture to search, with the scout's cells from its top left corner on."""

    pixels: np.ndarray
    to_picture: np.ndarray
    log_odds: np.ndarray | None = None


class Locator:
    """Runs the part detector twice. `network` maps its `pixel_values` to boxes and scores."""

    def __init__(
        self,
        network: Network,
        config: PartDetectorConfig,
        device: torch.device,
        scout: Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> None:
        self.network, self.config, self.device, self.scout = network, config, device, scout

    def find(self, pictures: Sequence[np.ndarray], part_threshold: float) -> list[Found]:
        proposals = self._propose(pictures)
        # Room for false proposals, which the second look removes.
        examined = [faces[: 2 * MAX_FACES] for faces in proposals]
        requests = [(p, f.box) for p, faces in zip(pictures, examined, strict=True) for f in faces]
        portraits = iter(self.look_closely(requests, part_threshold))
        results = []
        for faces, proposed in zip(examined, proposals, strict=True):
            confirmed = [portrait for _ in faces if (portrait := next(portraits))]
            confirmed.sort(key=lambda portrait: -portrait.parts["face"].confidence)
            boxes = [portrait.box_in_picture("face") for portrait in confirmed]
            kept = sorted(_distinct(boxes), key=lambda index: -area(boxes[index]))
            likely = sum(f.confidence >= _LIKELY_PROPOSAL for f in proposed[len(faces) :])
            left_out = likely + len(kept[MAX_FACES:])
            results.append(Found([confirmed[index] for index in kept[:MAX_FACES]], left_out))
        return results

    def look_closely(
        self, requests: Sequence[tuple[np.ndarray, Box]], part_threshold: float, retries: int = 2
    ) -> list[Portrait | None]:
        """Confirm a face near each `(pixels, box)` and name its parts; None where there is none."""
        side = self.config.image_size
        squares = [square_around(box, _ZOOM_MARGIN) for _, box in requests]
        zooms = [cut(pixels, s, side) for (pixels, _), s in zip(requests, squares, strict=True)]
        portraits: list[Portrait | None] = []
        for (pixels, box), square, output in zip(requests, squares, self._run(zooms), strict=True):
            boxes = output[0] * (size(square)[0] / side) + np.tile(square[:2], 2)
            detections = suppress(boxes, output[1], min(part_threshold, _DETECTION_FLOOR))
            faces = [d for d in detections if d.kind == "face" and iou(d.box, box) > 0.2]
            if not faces:
                portraits.append(None)
                continue
            face = max(faces, key=lambda d: d.confidence * iou(d.box, box))
            parts = parts_of(face, detections)
            lean = lean_degrees(face, parts)
            turn = lean if abs(lean) > _UPRIGHT_DEGREES else 0.0
            if retries and (turn or iou(face.box, box) < 0.6):
                portraits.append(self._look_again(pixels, face, turn, part_threshold, retries - 1))
            elif not self._convincing(face, parts):
                portraits.append(None)
            else:
                sure = [part for part in parts if part.confidence >= part_threshold]
                portraits.append(_portrait(pixels, name_parts(face, sure, lean)))
        return portraits

    def _convincing(self, face: Detection, parts: list[Detection]) -> bool:
        # Cups and wheels can score as faces, but they show no parts. A cornea comes with its eye.
        shows_parts = sum(p.confidence >= _PROOF_OF_FACE and p.kind != "cornea" for p in parts) >= 2
        return face.confidence >= (self.config.face_threshold if shows_parts else _SURE_FACE)

    def _look_again(
        self, pixels: np.ndarray, face: Detection, lean: float, threshold: float, retries: int
    ) -> Portrait | None:
        # A photo on its side is turned by exactly a quarter, which costs no sharpness.
        quarters = 90.0 * round(lean / 90)
        lean = quarters if abs(lean - quarters) <= _UPRIGHT_DEGREES else lean
        patch, into_patch = levelled(pixels, face.box, lean, _LARGEST_FACE)
        request = (patch, map_box(face.box, into_patch))
        if portrait := self.look_closely([request], threshold, retries)[0]:
            return replace(portrait, to_picture=np.linalg.inv(into_patch) @ portrait.to_picture)
        return None

    def _propose(self, pictures: Sequence[np.ndarray]) -> list[list[Detection]]:
        scans = [(at, scan) for at, pixels in enumerate(pictures) for scan in self._scans(pixels)]
        proposals: list[list[Detection]] = [[] for _ in pictures]
        outputs = self._run([scan.pixels for _, scan in scans])
        for (index, scan), (boxes, scores) in zip(scans, outputs, strict=True):
            for face in suppress(boxes, scores[:, :1], _PROPOSAL_THRESHOLD):
                # Cut off from its surroundings, the clutter in a window often scores as a face.
                if scan.log_odds is not None and not is_marked(scan.log_odds, face.box):
                    continue
                box = map_box(face.box, scan.to_picture)
                inside = clip_box(box, *pictures[index].shape[1::-1])
                if size(inside).min() > 8:
                    proposals[index].append(replace(face, box=box))
        for faces in proposals:
            faces.sort(key=lambda face: -face.confidence)
            faces[:] = [faces[i] for i in _distinct([f.box for f in faces], nested_too=False)]
            faces.sort(key=lambda f: (f.confidence < _LIKELY_PROPOSAL, -area(f.box)))
        return proposals

    def _scans(self, pixels: np.ndarray) -> Iterator[_Scan]:
        for level, scale in _pyramid(pixels):
            for tile, corner in _tiles(level):
                to_picture = similarity(-corner, np.zeros(2), 1 / scale)
                if not self.scout or level[..., 0].size <= _SCOUTED_PIXELS:
                    yield _Scan(tile, to_picture)
                    continue
                log_odds = self.scout(torch.from_numpy(tile)[None].to(self.device))[0]
                cells = log_odds.float().cpu().numpy()
                for x, y, width, height in windows(cells):
                    yield _Scan(
                        tile[y : y + height, x : x + width],
                        to_picture @ similarity(np.zeros(2), np.array([x, y])),
                        cells[y // SCOUT_STRIDE :, x // SCOUT_STRIDE :],
                    )

    def _run(self, images: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        by_shape = defaultdict(list)
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        outputs: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for (height, width, _), indices in by_shape.items():
            step = max(1, _BATCH_PIXELS // (height * width))
            for batch in (indices[at : at + step] for at in range(0, len(indices), step)):
                stack = torch.from_numpy(np.stack([images[i] for i in batch])).to(self.device)
                boxes, scores = self.network(stack.permute(0, 3, 1, 2).contiguous() / 255)[:2]
                pairs = zip(boxes.cpu().numpy(), scores.cpu().numpy(), strict=True)
                outputs.update(zip(batch, pairs, strict=True))
        return [outputs[index] for index in range(len(images))]


def _pyramid(pixels: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """The picture at each scale that a face may need, with that scale."""
    if pixels[..., 0].size * _FINEST_SCALE**2 > _SCOUTED_PIXELS and min(pixels.shape[:2]) >= 3:
        # OpenCV shrinks by a whole factor in half the time.
        pixels = pixels[: len(pixels) // 3 * 3, : pixels.shape[1] // 3 * 3]
    height, width = pixels.shape[:2]
    sides, side = [], _FINEST_SCALE * max(height, width)
    while side > 1.2 * _COARSEST_SIDE:
        sides.append(side)
        side /= 5
    for side in [*sides, _COARSEST_SIDE]:
        scale = side / max(height, width)
        pixels = resized(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
        yield pixels, scale


def _tiles(level: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pieces whose sides are multiples of 32, each with its top left corner."""
    # A border lets the detector see where a face that fills the picture ends.
    border = 16 if max(level.shape[:2]) == _COARSEST_SIDE else 0
    stride = _TILE_SIDE - _TILE_OVERLAP
    for y in range(0, max(1, level.shape[0] - _TILE_OVERLAP), stride):
        for x in range(0, max(1, level.shape[1] - _TILE_OVERLAP), stride):
            tile = level[y : y + _TILE_SIDE, x : x + _TILE_SIDE]
            below, right = (border + -extent % 32 for extent in tile.shape[:2])
            tile = cv2.copyMakeBorder(
                tile, border, below, border, right, cv2.BORDER_CONSTANT, value=PADDING_GREY
            )
            yield tile, np.array([x - border, y - border])


def _distinct(boxes: list[Box], nested_too: bool = True) -> list[int]:
    """Indices of the boxes that do not repeat an earlier one."""
    kept: list[int] = []
    stack = np.array(boxes).reshape(-1, 4)
    for index, box in enumerate(boxes):
        repeats = iou(box, stack[kept]) > 0.35
        if nested_too:
            smaller = np.minimum(area(box), area(stack[kept]))
            repeats |= intersection(box, stack[kept]) > 0.7 * smaller
        if not repeats.any():
            kept.append(index)
    return kept


def _portrait(pixels: np.ndarray, parts: dict[str, Detection]) -> Portrait:
    if size(parts["face"].box).max() <= 1.2 * _LARGEST_FACE:
        return Portrait(pixels, parts)
    patch, into_patch = levelled(pixels, parts["face"].box, 0, _LARGEST_FACE)
    moved = {name: replace(part, box=map_box(part.box, into_patch)) for name, part in parts.items()}
    return Portrait(patch, moved, np.linalg.inv(into_patch))

"""Configurations of the four models."""

from typing import Any, ClassVar

from transformers import PreTrainedConfig

from .geometry import PART_KINDS

FORMAT_VERSION = 2
FAKE_KINDS = ("gan", "diffusion", "swap", "edit")
# The heads' outputs. Forgeries that training makes from real faces have outputs of their own.
CLASSES = ("real", *FAKE_KINDS, "self_made_swap", "self_made_edit")
CLASSIFIED_KINDS = ("eye", "cornea", "nose", "mouth", "face")

# How much of its surroundings a part's crop shows, and the crop's side for the trunk.
CROP_MARGINS = {"eye": 1.7, "cornea": 1.5, "nose": 1.15, "mouth": 1.25, "face": 1.15}
TRUNK_CROP_SIDES = {"eye": 84, "cornea": 42, "nose": 84, "mouth": 84, "face": 224}
RESNET_CROP_SIDE = 64
# YOLO gives each grid point to one object, and an eye would take all of its cornea's. So the
# network learns corneas as larger boxes.
CORNEA_ENLARGEMENT = 3


class CheckpointError(ValueError):
    """A checkpoint is damaged, incomplete, or from a newer release."""


class FpdfConfig(PreTrainedConfig):
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise CheckpointError(
                f"This checkpoint has format {self.format_version}, and this code reads formats "
                f"up to {FORMAT_VERSION}. Upgrade fpdf-hf."
            )
        if not getattr(self, "id2label", None):
            self.id2label = dict(enumerate(self.label_names()))
            self.label2id = {name: index for index, name in self.id2label.items()}
        super().__post_init__(**kwargs)

    def label_names(self) -> tuple[str, ...]:
        return ("real", "fake")


class PartDetectorConfig(FpdfConfig):
    """`architecture` is ultralytics' model description; None stands for YOLOv8n.

    With a `scout_width` of 0 there is no scout, and all of a large picture is searched.
    """

    model_type = "fpdf_part_detector"

    architecture: dict[str, Any] | None = None
    scout_width: int = 0
    image_size: int = 192
    face_threshold: float = 0.7
    part_threshold: float = 0.55

    def label_names(self) -> tuple[str, ...]:
        return PART_KINDS


class TrunkConfig(FpdfConfig):
    """Settings of a model that reads crops through a backbone.

    `backbone` is `dinov2`, `resnet18` (part classifiers only), or `shared` for a stage that
    is handed the features of the whole detector's one trunk.
    """

    backbone: str = "dinov2"
    trunk_width: int = 384
    trunk_heads: int = 6
    trunk_depth: int = 8

    @property
    def token_size(self) -> int:
        return self.trunk_width * (self.trunk_depth // 2)


class PartClassifierConfig(TrunkConfig):
    """`focal_gamma` 0 gives plain cross-entropy."""

    model_type = "fpdf_part_classifier"

    part: str = "eye"
    hidden_size: int = 128
    feature_dropout: float = 0.1
    dropout: float = 0.2
    focal_gamma: float = 0.0

    @property
    def crop_side(self) -> int:
        return RESNET_CROP_SIDE if self.backbone == "resnet18" else TRUNK_CROP_SIDES[self.part]


class OrganTransformerConfig(TrunkConfig):
    model_type = "fpdf_organ_transformer"

    hidden_size: int = 96
    feature_dropout: float = 0.1
    dropout: float = 0.2


class FaceForensicsConfig(TrunkConfig):
    """The whole detector: each stage's settings, and the `calibration` fitted on `val`.

    `training_data` is `corpus`, or `folder` after training on a user's own pictures.
    """

    model_type = "fpdf_face_forensics"
    stage_configs: ClassVar[dict[str, type[FpdfConfig]]] = {
        "part_detector": PartDetectorConfig,
        "organ_transformer": OrganTransformerConfig,
    } | {f"{kind}_classifier": PartClassifierConfig for kind in CLASSIFIED_KINDS}

    training_data: str = "corpus"
    stages: dict[str, Any] | None = None
    calibration: dict[str, Any] | None = None

"""The whole detector: every stage in one checkpoint, with the trunk stored once."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import nn

from .analysis import Analyzer
from .configuration_fpdf import FaceForensicsConfig, TrunkConfig
from .fusion import Calibration
from .modeling_base import FpdfPreTrainedModel
from .modeling_organ_transformer import OrganTransformer
from .modeling_part_classifier import PartClassifier
from .modeling_part_detector import PartDetector
from .reading import Picture
from .report import Report
from .trunk import Trunk

_MODEL_CLASSES = {
    model.config_class.model_type: model
    for model in (PartDetector, OrganTransformer, PartClassifier)
}
STAGE_NAMES = tuple(FaceForensicsConfig.stage_configs)


class FaceForensicsModel(FpdfPreTrainedModel):
    config_class = FaceForensicsConfig

    def __init__(self, config: FaceForensicsConfig) -> None:
        super().__init__(config)
        self.trunk = Trunk(config)
        self.stages = nn.ModuleDict()
        for name, config_class in config.stage_configs.items():
            stage_config = config_class.from_dict(
                copy.deepcopy((config.stages or {}).get(name, {}))
            )
            self.stages[name] = _MODEL_CLASSES[config_class.model_type](stage_config)
        self.post_init()

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.config.calibration or {})

    @calibration.setter
    def calibration(self, calibration: Calibration) -> None:
        self.config.calibration = asdict(calibration)

    def replace_stage(self, name: str, model: Any) -> None:
        """Put another model in the place of stage `name`. It is saved with the rest."""
        if name not in STAGE_NAMES:
            raise ValueError(f"Unknown stage {name!r}. Stages are: {', '.join(STAGE_NAMES)}.")
        wanted = self.config.stage_configs[name].model_type
        found = getattr(getattr(model, "config", None), "model_type", type(model).__name__)
        if found != wanted:
            raise ValueError(f"Stage {name} takes a model of type {wanted}, not {found}.")
        if name.endswith("_classifier") and name != f"{model.config.part}_classifier":
            raise ValueError(f"This classifier judges the {model.config.part}; it is no {name}.")
        self.stages[name] = model.to(self.device, self.dtype).eval()
        settings = model.config.to_diff_dict()
        for key in ("auto_map", "architectures", "dtype", "transformers_version"):
            settings.pop(key, None)
        self.config.stages = (self.config.stages or {}) | {name: settings}

    def standalone(self, name: str) -> Any:
        """A copy of stage `name` that works by itself, with the trunk if it shares ours."""
        stage: Any = self.stages[name]
        config, weights = copy.deepcopy(stage.config), stage.state_dict()
        if isinstance(config, TrunkConfig) and config.backbone == "shared":
            config.backbone = "dinov2"
            weights |= self.trunk.state_dict(prefix="backbone.")
        model = type(stage)(config)
        model.load_state_dict(weights)
        return model.eval()

    @torch.inference_mode()
    def forward(self, pictures: Sequence[Picture], **options: Any) -> list[Report]:
        """Judge whole pictures; the options are those of calling a `DeepfakeDetector`."""
        return list(Analyzer(self).scan(pictures, **options))

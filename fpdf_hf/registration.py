"""Make our models known to transformers' Auto classes and to `pipeline`."""

from typing import Any

from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoModelForImageClassification
from transformers.pipelines import PIPELINE_REGISTRY

from .models.image_processing_crops import CropImageProcessor
from .models.image_processing_face_forensics import FaceForensicsImageProcessor
from .models.image_processing_part_detector import PartDetectorImageProcessor
from .models.modeling_face_forensics import FaceForensicsModel
from .models.modeling_organ_transformer import OrganTransformer
from .models.modeling_part_classifier import PartClassifier
from .models.modeling_part_detector import PartDetector
from .models.pipeline_face_forensics import TASK, FaceForensicsPipeline

PROCESSORS: dict[Any, Any] = {
    PartClassifier: CropImageProcessor,
    OrganTransformer: CropImageProcessor,
    PartDetector: PartDetectorImageProcessor,
    FaceForensicsModel: FaceForensicsImageProcessor,
}
IMAGE_CLASSIFIERS = (PartClassifier, OrganTransformer)


def register() -> None:
    for model, processor in PROCESSORS.items():
        config = model.config_class
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModel.register(config, model, exist_ok=True)
        AutoImageProcessor.register(
            config, image_processor_classes={"pil": processor}, exist_ok=True
        )
        if model in IMAGE_CLASSIFIERS:
            AutoModelForImageClassification.register(config, model, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(TASK, FaceForensicsPipeline, AutoModel, type="image")

"""The `face-forensics` task of `transformers.pipeline`."""

from typing import Any

from transformers import Pipeline

from .analysis import Analyzer, Opened, open_picture
from .evidence import Evidence
from .reading import Picture
from .verdicts import decide

TASK = "face-forensics"


class FaceForensicsPipeline(Pipeline):
    """Takes a picture, with `method`, `threshold` and `exclude`, and gives its report as a dict."""

    _load_image_processor = True
    _load_processor = _load_feature_extractor = _load_tokenizer = False

    def __call__(self, inputs: Any, **options: Any) -> Any:
        # Pictures of different sizes cannot be stacked by the base class's loader.
        return super().__call__(inputs, **options | {"batch_size": 1, "num_workers": 0})

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], ...]:
        examining = {name: options.pop(name) for name in ["threshold"] if name in options}
        return {}, examining, options

    def preprocess(self, picture: Picture) -> dict[str, Opened]:
        return {"opened": open_picture(picture)}

    def _forward(self, inputs: dict[str, Opened], threshold: float | None = None) -> Any:
        return {"evidence": Analyzer(self.model).examine_opened([inputs["opened"]], threshold)[0]}

    def postprocess(self, outputs: dict[str, Evidence], **options: Any) -> dict[str, Any]:
        return decide(outputs["evidence"], self.model.calibration, **options).to_dict()

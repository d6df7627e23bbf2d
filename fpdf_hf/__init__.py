"""Face-part deepfake forensics: is each face real or fake, and which parts say so?"""

import sys
from pathlib import Path

__version__ = "0.3.0"
__all__ = [
    "CheckpointError",
    "DeepfakeDetector",
    "Face",
    "FaceForensicsModel",
    "OrganTransformer",
    "Part",
    "PartClassifier",
    "PartDetector",
    "Provenance",
    "Report",
]

# Importing the package registers its models with transformers, which takes seconds. The command
# line imports what each command needs, so that `--help` answers at once.
if Path(sys.argv[0] if sys.argv else "").name not in ("fpdf-hf", "fpdf-hf.exe"):
    from .detector import DeepfakeDetector
    from .models.configuration_fpdf import CheckpointError
    from .models.modeling_face_forensics import FaceForensicsModel
    from .models.modeling_organ_transformer import OrganTransformer
    from .models.modeling_part_classifier import PartClassifier
    from .models.modeling_part_detector import PartDetector
    from .models.report import Face, Part, Provenance, Report
    from .registration import register

    register()

"""Running the torch modules through ONNX Runtime on a CPU.

The torch modules stay the only definition of the models: a graph is traced from them on first
use, and cached under a digest of their weights and of the code.
"""

import copy
import hashlib
import io
import logging
import re
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from torch import nn

from .locations import cache_dir
from .models.files import atomic_path
from .models.locating import Locator
from .models.quiet import ignoring

logger = logging.getLogger(__name__)

# The activations of these blocks have outliers that 8 bits cannot hold.
_KEPT_EXACT = r"blocks\.[023]/"
# torch can trace only one module at a time.
_PREPARING = threading.Lock()


class OnnxModule:
    """Stands in for `module` on one tensor whose `free_axes` may differ from `example`'s."""

    def __init__(
        self, module: nn.Module, example: torch.Tensor, free_axes: Sequence[int], int8: bool = False
    ) -> None:
        self.module, self.example, self.free_axes, self.int8 = module, example, free_axes, int8
        self.session: onnxruntime.InferenceSession | None = None

    def __call__(self, values: torch.Tensor) -> Any:
        with _PREPARING:
            self.session = self.session or self._start_session()
        outputs = self.session.run(None, {"input": values.contiguous().numpy()})
        tensors = [torch.from_numpy(output) for output in outputs]
        return tensors[0] if len(tensors) == 1 else tensors

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"session": None}

    def _start_session(self) -> onnxruntime.InferenceSession:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        # Idle threads that spin would take the cores from the next stage.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Without this, int8 sums overflow on processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(self._graph(), options, ["CPUExecutionProvider"])

    def _graph(self) -> bytes:
        file = cache_dir() / "graphs" / f"{self._digest()}.onnx"
        with suppress(OSError):
            stored = file.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]
        logger.warning("Preparing the %s for this computer (once).", type(self.module).__name__)
        graph = self._convert()
        # A cache that cannot be written only costs the conversion again.
        with suppress(OSError), atomic_path(file) as path:
            path.write_bytes(hashlib.sha256(graph).digest() + graph)
        return graph

    def _digest(self) -> str:
        libraries = [version(name) for name in ("torch", "timm", "onnxruntime")]
        digest = hashlib.sha256(repr((libraries, self.int8, self.module)).encode())
        for source in (Path(__file__), *sorted(Path(__file__).parent.glob("models/*.py"))):
            digest.update(source.read_bytes())
        for weight in self.module.state_dict().values():
            digest.update(weight.contiguous().numpy().data)
        return digest.hexdigest()[:32]

    def _convert(self) -> bytes:
        buffer = io.BytesIO()
        # The tracing exporter takes a second where the newer one takes twenty.
        with ignoring(Warning), torch.inference_mode(False), torch.no_grad():
            torch.onnx.export(
                copy.deepcopy(self.module).eval(),
                (self.example,),
                buffer,  # type: ignore[arg-type]
                input_names=["input"],
                dynamic_axes={"input": {axis: f"axis_{axis}" for axis in self.free_axes}},
                opset_version=20,
                dynamo=False,
            )
        return _with_int8_weights(buffer.getvalue()) if self.int8 else buffer.getvalue()


def traced_locator(detector: Any) -> Locator:
    network = OnnxModule(detector, torch.zeros(1, 3, 192, 192), free_axes=(0, 2, 3))
    tile = torch.zeros(1, 64, 64, 3, dtype=torch.uint8)
    scout = detector.scout and OnnxModule(detector.scout, tile, free_axes=(1, 2))
    return Locator(network, detector.config, torch.device("cpu"), scout)


def _with_int8_weights(graph: bytes) -> bytes:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(graph)
    exact = [node.name for node in model.graph.node if re.search(_KEPT_EXACT, node.name)]
    # It advises the root logger, which would then set itself up for the whole process.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "int8.onnx"
            quantize_dynamic(model, file, ["MatMul"], per_channel=True, nodes_to_exclude=exact)
            return file.read_bytes()
    finally:
        logging.root.removeHandler(silence)

"""Import ultralytics without its network calls and its changes to the process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import torch
from PIL import Image

_WHILE_IMPORTING = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


@contextmanager
def contained_import() -> Iterator[None]:
    """Put back the environment, Pillow, thread counts and print options after the block."""
    environment, image_open, torch_save = dict(os.environ), Image.open, torch.save
    opencv_threads, torch_threads = cv2.getNumThreads(), torch.get_num_threads()
    torch_printing = vars(torch._tensor_str.PRINT_OPTS).copy()
    os.environ.update(_WHILE_IMPORTING)
    try:
        with np.printoptions():
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        Image.open, torch.save = image_open, torch_save
        cv2.setNumThreads(opencv_threads)
        torch.set_num_threads(torch_threads)
        torch.set_printoptions(**torch_printing)

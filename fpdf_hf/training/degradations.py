"""What cameras, editors and websites do to a picture. Pixels are uint8 RGB."""

import cv2
import numpy as np


def jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    return _recode(pixels, ".jpg", [cv2.IMWRITE_JPEG_QUALITY, quality])


def webp(pixels: np.ndarray, quality: int) -> np.ndarray:
    return _recode(pixels, ".webp", [cv2.IMWRITE_WEBP_QUALITY, quality])


def _recode(pixels: np.ndarray, suffix: str, options: list[int]) -> np.ndarray:
    _, content = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    decoded = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB)
    assert decoded is not None
    return decoded


def rescale(pixels: np.ndarray, scale: float, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return cv2.resize(pixels, (width, height), interpolation=interpolation)


def recolour(pixels: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Change saturation, white balance, exposure, contrast and gamma; at times go grey or dim."""
    saturation = 0.0 if rng.random() < 0.06 else np.exp(rng.normal(0, 0.2 * strength))
    mixer = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.14 * strength))
    levels = (levels - 0.5) * np.exp(rng.normal(0, 0.1 * strength)) + 0.5
    levels = levels * np.exp(rng.normal(0, 0.08 * strength) + rng.normal(0, 0.03 * strength, 3))
    if rng.random() < 0.1:
        levels = levels * rng.uniform(0.4, 0.8) ** strength
    table = (255 * levels).round().clip(0, 255).astype(np.uint8)
    return cv2.LUT(cv2.transform(pixels, mixer), table[:, None])


def sharpen(pixels: np.ndarray, amount: float, radius: float) -> np.ndarray:
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), radius), -amount, 0)


def retouch(pixels: np.ndarray, face_side: float, rng: np.random.Generator) -> np.ndarray:
    """Now and then smooth the skin, blur, shake, sharpen or add grain."""
    if rng.random() < 0.07:
        smooth = cv2.bilateralFilter(pixels, 5 + 2 * (face_side > 200), rng.uniform(20, 60), 3)
        share = rng.uniform(0.5, 1)
        pixels = cv2.addWeighted(smooth, share, pixels, 1 - share, 0)
    if rng.random() < 0.1:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.7 + face_side / 200))
    if rng.random() < 0.04:
        streak = np.zeros((9, 9), np.float32)
        reach = (rng.uniform(-1, 1, 2) * min(4, face_side / 50)).round().astype(int)
        cv2.line(streak, (4 - reach).tolist(), (4 + reach).tolist(), 1)
        pixels = cv2.filter2D(pixels, -1, streak / streak.sum())
    if rng.random() < 0.14:
        pixels = sharpen(pixels, rng.uniform(0.3, 1.3), rng.uniform(0.7, 2))
    if rng.random() < 0.1:
        shape = (*pixels.shape[:2], rng.choice([1, 3]))
        grain = rng.standard_normal(shape, np.float32) * rng.uniform(1.5, 7)
        pixels = (pixels + grain).round().clip(0, 255).astype(np.uint8)
    return pixels


def compress(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Save as JPEG or WebP at a quality that people use, or leave the picture as it is."""
    choice, quality = rng.random(), int(rng.triangular(35, 85, 97))
    if choice < 0.3:
        return pixels
    return webp(pixels, quality) if choice < 0.38 else jpeg(pixels, quality)

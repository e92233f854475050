"""Training scenes: labelled frames made to look like other cameras, attitudes and skies."""

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.lab.labels import Label


def vary(image: Array, labels: list[Label], rng: Generator) -> tuple[Array, list[Label]]:
    """One random variation of a labelled frame."""
    scene: Array = image.astype(np.float32)
    if rng.random() < 0.75:
        scene, labels = _turn(scene, labels, rng)
    if rng.random() < 0.5:
        scene = 255 * (np.clip(scene, 0, 255) / 255) ** np.float32(np.exp(rng.uniform(-0.6, 0.6)))
    if rng.random() < 0.4:
        _add_clouds(scene, rng)
    for add in (_add_wisp, _add_contrail, _add_structure, _add_text):
        if rng.random() < 0.25:
            add(scene, rng)
    labels = labels + [label for _ in range(rng.integers(3)) if (label := _add_target(scene, labels, rng))]
    if rng.random() < 0.6:
        _add_sensor_noise(scene, rng)
    if rng.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        jpeg = cv2.imencode(".jpg", np.clip(scene, 0, 255).astype(np.uint8), quality)[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)), labels
    return np.rint(scene), labels


def _turn(scene: Floats32, labels: list[Label], rng: Generator) -> tuple[Array, list[Label]]:
    height, width = scene.shape
    zoom = float(np.exp(rng.uniform(-0.3, 0.6)))
    warp: Array = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 22), zoom)
    warp[:, 2] += rng.uniform(-30, 30, 2)
    turned = cv2.warpAffine(
        scene, warp, (width, height), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    moved = []
    for (x, y, w, h), name in labels:
        cx, cy = warp @ (x + w / 2 - 0.5, y + h / 2 - 0.5, 1) + 0.5
        w, h = np.sqrt(warp[:, :2] ** 2 @ (w * w, h * h))
        moved.append(Label((cx - w / 2, cy - h / 2, w, h), name))
    return turned, moved


def _fractal(shape: tuple[int, ...], rng: Generator, stretch: float, roughness: float) -> Floats32:
    """Unit-variance noise with detail at every scale."""
    height, width = shape
    field: Array = rng.standard_normal((3, 3), np.float32)
    for octave, rows in enumerate((6, 12, 24, 48, 96)):
        size = (max(3, int(rows * width / height / stretch)), rows)
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
        field = field + roughness ** (octave + 1) * rng.standard_normal(field.shape, np.float32)
    field = cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray((field - field.mean()) / field.std(), np.float32)


def _add_clouds(scene: Floats32, rng: Generator) -> None:
    field = _fractal(scene.shape, rng, rng.uniform(1, 4), rng.uniform(0.45, 0.75))
    cover = np.maximum(field - rng.uniform(-0.5, 1.5), 0)
    scene += rng.uniform(15, 110) * np.tanh(cover * rng.uniform(0.4, 2)) * (1 - scene / 300)


def _add_wisp(scene: Floats32, rng: Generator) -> None:
    """A small lone cloud: soft and ragged where an aircraft is crisp."""
    w, h = int(rng.integers(16, 70)), int(rng.integers(10, 28))
    envelope = np.outer(np.hanning(h), np.hanning(w))
    texture = cv2.resize(rng.uniform(0.2, 1, (h // 3, w // 5)), (w, h), interpolation=cv2.INTER_CUBIC)
    x, y = rng.integers(scene.shape[1] - w), rng.integers(scene.shape[0] - h)
    scene[y : y + h, x : x + w] += rng.uniform(8, 70) * envelope * texture


def _add_contrail(scene: Floats32, rng: Generator) -> None:
    layer = np.zeros_like(scene)
    cv2.line(layer, _point(scene, rng), _point(scene, rng), 1.0, int(rng.integers(1, 4)))
    lumps = np.maximum(1 + 0.5 * _fractal(scene.shape, rng, 1, 0.9), 0)
    scene += rng.uniform(8, 70) * cv2.GaussianBlur(layer * lumps, (0, 0), rng.uniform(0.8, 2))


def _add_structure(scene: Floats32, rng: Generator) -> None:
    """A building with windows and masts, standing on the bottom edge."""
    height, width = scene.shape
    left, top, span = (
        int(rng.integers(-40, width)),
        int(rng.integers(height // 3, height)),
        int(rng.integers(8, 200)),
    )
    wall = rng.uniform(70, 230)
    layer, alpha = np.full_like(scene, wall), np.zeros_like(scene)
    cv2.rectangle(alpha, (left, top), (left + span, height), 1.0, -1)
    for _ in range(rng.integers(30)):
        x, y = left + int(rng.integers(span)), int(rng.integers(top, height))
        corner = (x + int(rng.integers(9)), y + int(rng.integers(7)))
        cv2.rectangle(layer, (x, y), corner, wall + rng.normal(0, 45), -1)
    for _ in range(rng.integers(4)):
        x, tip = left + int(rng.integers(span)), top - int(rng.integers(6, 80))
        cv2.line(alpha, (x, top), (x, tip), rng.uniform(0.4, 1), int(rng.integers(1, 3)))
        cv2.rectangle(alpha, (x - int(rng.integers(4)), tip), (x + int(rng.integers(4)), tip + 2), 1.0, -1)
    blur_px = rng.uniform(0.5, 1)
    scene += cv2.GaussianBlur(alpha, (0, 0), blur_px) * (cv2.GaussianBlur(layer, (0, 0), blur_px) - scene)


def _add_text(scene: Floats32, rng: Generator) -> None:
    layer = np.zeros(scene.shape, np.uint8)
    text = "".join(rng.choice(list("0123456789:.-/ ABCDEFHILMNRSTXZaeimox"), rng.integers(3, 14)))
    cv2.putText(
        layer, text, _point(scene, rng), int(rng.integers(5)), rng.uniform(0.3, 0.8), 255, 1, cv2.LINE_AA
    )
    scene += layer / np.float32(255) * (rng.uniform(180, 255) - scene)


def _add_target(scene: Floats32, labels: list[Label], rng: Generator) -> Label | None:
    """A few warm strokes, placed only where the background is calm enough to be sky."""
    span_px = float(np.exp(rng.uniform(0, 3.7)))
    size = int(span_px) + 12
    x, y = int(rng.integers(scene.shape[1] - size)), int(rng.integers(scene.shape[0] - size))
    around = scene[max(y - 12, 0) : y + size + 12, max(x - 12, 0) : x + size + 12]
    clutter = float((around - cv2.blur(around, (9, 9))).std())
    crowded = any(abs(b[0] - x) < size + b[2] and abs(b[1] - y) < size + b[3] for b, _ in labels)
    if clutter > 4 or around.mean() > 160 or crowded:
        return None
    fine = np.zeros((size * 4, size * 4), np.float32)
    for stroke in range(rng.integers(1, 5)):
        centre = size * 2 + rng.normal(0, 0.5 * span_px, 2) * (stroke > 0)
        axes = (2 * span_px * (rng.uniform(0.2, 1) if stroke else 1), span_px * rng.uniform(0.15, 0.7) + 1)
        angle_deg = rng.normal(0, 50 if stroke else 20)
        cv2.ellipse(fine, (tuple(centre), (2 * axes[0], 2 * axes[1]), angle_deg), rng.uniform(0.5, 1), -1)
    sprite = cv2.GaussianBlur(
        cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA), (0, 0), rng.uniform(0.5, 0.9)
    )
    contrast = np.exp(rng.uniform(np.log(max(8 * clutter, 10 + 2 * span_px)), np.log(180)))
    scene[y : y + size, x : x + size] += contrast * sprite / sprite.max()
    left, top, w, h = cv2.boundingRect((sprite > 0.15 * sprite.max()).astype(np.uint8))
    return Label((x + left - 4, y + top - 3, w + 8, h + 6), "unknown")


def _add_sensor_noise(scene: Floats32, rng: Generator) -> None:
    sigma = np.float32(np.exp(rng.uniform(-1, 1.2)))
    height, width = scene.shape
    scene += sigma * rng.standard_normal(scene.shape, np.float32)
    scene += sigma * rng.uniform(0, 0.8) * rng.standard_normal((1, width), np.float32)
    scene += sigma * rng.uniform(0, 0.6) * rng.standard_normal((height, 1), np.float32)
    stuck = rng.integers(4)
    scene[rng.integers(height, size=stuck), rng.integers(width, size=stuck)] += rng.uniform(20, 200, stuck)


def _point(scene: Floats32, rng: Generator) -> tuple[int, int]:
    return int(rng.integers(scene.shape[1])), int(rng.integers(scene.shape[0]))

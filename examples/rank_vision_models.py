"""Rank pretrained vision models by H-score, and check the ranking with a linear probe.

This is the experiment of Table 1 in Xu, Huang, Zheng and Wornell (2022), on images of your own:

    pip install torch transformers pillow
    python examples/rank_vision_models.py IMAGES microsoft/resnet-50 facebook/dinov2-small

IMAGES holds one folder of pictures for each class. A model is a name on the Hugging Face Hub, or
a folder saved by `transformers`. With `--digits`, IMAGES is first filled with scikit-learn's
handwritten digits.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

import lecam

try:
    import torch
    from PIL import Image, ImageOps
    from transformers import AutoImageProcessor, AutoModel
except ImportError as error:
    sys.exit(f"{error}. This example needs: pip install torch transformers pillow")

BATCH = 32


def write_digits(folder: Path) -> None:
    digits = load_digits()
    for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        path = folder / str(label) / f"{number:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((pixels * 255 / 16).astype(np.uint8)).save(path)


def find_images(folder: Path) -> tuple[list[Path], list[str]]:
    """The pictures under each class's folder, and their classes."""
    suffixes = Image.registered_extensions()
    paths = [
        path
        for path in sorted(folder.glob("*/**/*"))
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    return paths, [path.relative_to(folder).parts[0] for path in paths]


def load_pixels(path: Path, size: int, processor: Any) -> Any:
    """A centred square of the picture as `[channel, row, column]`, in the model's own scale."""
    try:
        with Image.open(path) as file:
            square = ImageOps.fit(ImageOps.exif_transpose(file).convert("RGB"), (size, size))
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error}")
    pixels = (np.asarray(square) / 255 - processor.image_mean) / processor.image_std
    return torch.from_numpy(pixels).permute(2, 0, 1).float()


def extract(name: str, paths: list[Path], size: int) -> tuple[Any, int]:
    """The last hidden layer for each picture, pooled to a vector, and the model's size."""
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name).eval()
    # ViT alone must be told that pictures may differ in size from those it was trained on.
    extras = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    batches = []
    for start in tqdm(range(0, len(paths), BATCH), desc=name, leave=False, disable=None):
        pixels = [load_pixels(path, size, processor) for path in paths[start : start + BATCH]]
        with torch.inference_mode():
            hidden = model(pixel_values=torch.stack(pixels), **extras).last_hidden_state
        # A convolutional network's map is averaged; a transformer has a class token.
        pooled = hidden.mean(dim=(2, 3)) if hidden.ndim == 4 else hidden[:, 0]
        batches.append(pooled.float().numpy().copy())
    return np.concatenate(batches), sum(weights.numel() for weights in model.parameters())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", type=Path, help="a folder with one folder for each class")
    parser.add_argument("models", nargs="+", help="names of pretrained models")
    parser.add_argument("--size", type=int, default=224, help="the pictures' side in pixels")
    parser.add_argument("--digits", action="store_true", help="write the digits to IMAGES first")
    args = parser.parse_args()
    if args.digits:
        write_digits(args.images)
    paths, names = find_images(args.images)
    classes, labels, counts = np.unique(names, return_inverse=True, return_counts=True)
    if len(classes) < 2 or counts.min() < 4:
        parser.error(f"{args.images} must hold two or more folders, each with 4 or more pictures")
    train, test = train_test_split(
        np.arange(len(paths)), test_size=0.25, stratify=labels, random_state=0
    )

    print(f"{len(classes)} classes; {len(train)} pictures to score and train, {len(test)} to test")
    width = max(map(len, args.models))
    titles = ("features", "paras (M)", "H", "noise", "H shrunk", "H_AIC", "accuracy %")
    print("model".ljust(width), *(title.rjust(10) for title in titles))
    for name in args.models:
        features, n_parameters = extract(name, paths, args.size)
        samples = lecam.HScoreAccumulator().update(features[train], labels[train])
        score = samples.result()
        probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
        probe.fit(features[train], labels[train])
        cells = (
            str(score.n_features),
            f"{n_parameters / 1e6:.1f}",
            f"{score.value:.3f}",
            f"{score.noise:.3f}",
            f"{samples.result(shrinkage='auto').value:.3f}",
            f"{lecam.aic_h_score(score.value, n_parameters, len(train)):.1f}",
            f"{100 * probe.score(features[test], labels[test]):.1f}",
        )
        print(name.ljust(width), *(cell.rjust(10) for cell in cells), flush=True)


if __name__ == "__main__":
    main()

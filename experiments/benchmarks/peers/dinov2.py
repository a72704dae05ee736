"""python -m experiments.benchmarks.peers.dinov2 float32|bfloat16|pixels ZIP OUT.npy

DINOv2's features of the photographs in a zip, by transformers' own image processor and model. "pixels" squeezes each
whole photograph into the square, as jaxufl does, so that the features can be compared."""

import sys
import zipfile

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

_NAME, _BATCH = "facebook/dinov2-small", 16


def main(mode: str, source: str, out: str) -> None:
    processor, model = AutoImageProcessor.from_pretrained(_NAME), AutoModel.from_pretrained(_NAME).eval()
    options = {"do_resize": False, "do_center_crop": False} if mode == "pixels" else {}
    features = []
    with (
        zipfile.ZipFile(source) as archive,
        torch.inference_mode(),
        torch.autocast("cpu", torch.bfloat16, enabled=mode == "bfloat16"),
    ):
        names = sorted(name for name in archive.namelist() if name.lower().endswith((".jpg", ".jpeg", ".png")))
        for start in range(0, len(names), _BATCH):
            images = [Image.open(archive.open(name)).convert("RGB") for name in names[start : start + _BATCH]]
            images = [image.resize((224, 224), Image.Resampling.BILINEAR) for image in images] if options else images
            tokens = model(**processor(images, return_tensors="pt", **options)).last_hidden_state.float()
            features.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy())
    np.save(out, np.concatenate(features))


if __name__ == "__main__":
    main(*sys.argv[1:])

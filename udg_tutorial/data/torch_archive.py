"""Reading the gzipped pair of tensors, images and labels, in which SynNum is published."""

import gzip
import io
import pickle
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from PIL import Image

from udg_tutorial.data.listing import Entry, Listing, encode
from udg_tutorial.errors import UdgError


def read_torch_archive(file: Path, classes: Sequence[str]) -> Listing:
    """List images of shape H×W×3 as one domain, named after the file."""
    try:
        content = io.BytesIO(gzip.decompress(file.read_bytes()))
        images, labels = torch.load(content, weights_only=True)
    except (OSError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        raise UdgError(f"{file} is not a gzipped pair of tensors: {error}") from error
    domain = file.name.partition(".")[0]
    pictures = (Image.fromarray(image.squeeze().numpy()) for image in images)
    entries = [
        Entry(f"{file.name}, row {row}", domain, classes[int(label)], partial(encode, image))
        for row, (image, label) in enumerate(zip(pictures, labels, strict=True))
    ]
    return Listing(entries, list(classes))

"""Files that users stored must keep opening.

`version-1.json` is frozen. If a test here fails, raise the format's version and write a migration.
"""

import json
import zlib
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from udg_tutorial import fit, load_model, outputs, udg_split

FROZEN = json.loads(Path(__file__).with_name("version-1.json").read_text())


def wave(name, shape):
    """Fixed values for a tensor, so that the frozen file needs to hold only shapes."""
    count = torch.Size(shape).numel()
    values = torch.sin(torch.arange(count, dtype=torch.float64) ** 1.5 + zlib.crc32(name.encode()))
    if name.endswith("num_batches_tracked"):
        return torch.tensor(1)
    if len(shape) in (2, 4):
        return (values * (4 * shape[0] / count) ** 0.5).float().view(shape)
    return (values / 4 + (0 if name.endswith(("bias", "mean")) else 1)).float().view(shape)


def logits_of(model, folder):
    tensors = {name: wave(name, shape) for name, shape in model["shapes"].items()}
    save_file(tensors, folder / "model.safetensors", model["metadata"])
    loaded = load_model(folder)
    images = (wave("images", [3 * loaded.size**2]) * 200).byte().view(1, 3, loaded.size, -1)
    return outputs(loaded, images)[0].tolist()


def layout_of(checkpoint):
    return {
        "keys": sorted(checkpoint),
        "identity": sorted(checkpoint["identity"]),
        "progress": sorted(checkpoint["progress"]),
        "method": " ".join(checkpoint["method"]),
    }


@pytest.mark.parametrize("name", FROZEN["models"])
def test_a_version_1_model_gives_the_logits_that_it_gave(name, tmp_path):
    model = FROZEN["models"][name]
    assert logits_of(model, tmp_path) == pytest.approx(model["logits"], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("method", FROZEN["checkpoints"])
def test_checkpoints_keep_the_layout_of_version_1(method, stripes, tmp_path):
    split = udg_split(stripes, "blue")
    data = split.train if method == "erm" else split.pretrain
    fit(method, data, steps=1, checkpoint=tmp_path / "c")
    state, frozen = torch.load(tmp_path / "c"), FROZEN["checkpoints"][method]
    state["identity"] = {name: state["identity"][name] for name in frozen["identity"]}
    assert layout_of(state) == frozen
    del state["identity"]["augmentation"]["distort"]
    torch.save(state, tmp_path / "c")  # as it was before the newer settings existed
    resumed = fit(method, data, steps=1, checkpoint=tmp_path / "c")
    assert vars(resumed.progress) == state["progress"] | {"best_weights": None}

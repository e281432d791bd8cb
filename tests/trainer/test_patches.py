import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from knowsvc.releases import patches
from knowsvc.releases.checkpoints import Checkpoint
from trainer.patches import Changes


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    draw, folders = torch.Generator().manual_seed(0), [tmp_path_factory.mktemp(name) for name in ("base", "trained")]
    base = {
        "small": torch.randn(7, 11, generator=draw).bfloat16(),
        "large": torch.randn(923, generator=draw).bfloat16(),
    }
    scales = {"small": 1e-3, "large": 1e-2}
    trained = {name: w.float() + scales[name] * torch.randn(w.shape, generator=draw) for name, w in base.items()}
    for folder, tensors in zip(folders, (base, trained), strict=True):
        save_file(tensors, folder / "model.safetensors")
    return folders


def flat(folder):
    checkpoint = Checkpoint(folder)
    return torch.cat([checkpoint[name].float().flatten() for name in sorted(checkpoint)])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(count=st.integers(0, 1000), end=st.sampled_from(["top", "bottom"]))
def test_a_patch_keeps_exactly_the_changes_that_a_sort_would(models, tmp_path_factory, count, end):
    folder = tmp_path_factory.mktemp("patched")
    patches.write(folder / "patch" / "changes", Changes(*map(Checkpoint, models)).kept(count / 1000, end))
    patches.apply(folder / "patch" / "changes", models[0], folder)

    base, trained = map(flat, models)
    sizes = (trained - base).abs()
    ranked = sizes.sort(descending=end == "top").values
    kept = torch.isin(sizes, ranked[:count])
    assert torch.equal(flat(folder), torch.where(kept, trained, base))

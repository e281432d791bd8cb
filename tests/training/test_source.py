import pickle

import torch

from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.training.data import Grading
from knowsvc.training.model import ModelSource
from tests.support.releases import make_release


async def test_a_source_that_is_sent_to_a_worker_patches_the_weights_in_a_folder_of_its_own(home, tiny):
    release = Registry(home).open((await make_release(home, tiny, 1, patch=True))[0])
    ours = ModelSource(Settings(model=tiny), release.manifest.model, release)
    weights = ours.tensors()
    theirs, _ = pickle.loads(pickle.dumps((ours, Grading())))
    assert len({tiny, ours.location, theirs.location}) == 3
    assert all(torch.equal(weight, weights[name]) for name, weight in theirs.tensors().items())

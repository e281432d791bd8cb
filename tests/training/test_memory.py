import pytest

from knowsvc.errors import KnowsvcError
from knowsvc.training.model import memory


def test_a_copy_that_would_not_fit_the_gpu_is_refused_with_what_to_set():
    memory.check_room(20 * memory.GIB, 21 * memory.GIB, 80 * memory.GIB)
    with pytest.raises(KnowsvcError, match=r"20\.0 GiB .* 8\.0 of 80\.0 .*--gpu-memory-utilization 0\.75.*adapter"):
        memory.check_room(20 * memory.GIB, 8 * memory.GIB, 80 * memory.GIB)
    with pytest.raises(KnowsvcError) as refusal:
        memory.check_room(90 * memory.GIB, 8 * memory.GIB, 80 * memory.GIB)
    assert "utilization" not in str(refusal.value)

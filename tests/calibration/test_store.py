import pytest

from knowsvc.calibration.store import CalibrationStore
from knowsvc.evaluation.calibrating import fitting
from tests.support.rows import MODEL, simulated_rows


def test_weights_profiles_and_versions_are_kept_apart_and_none_is_overwritten(home):
    store, calibration = CalibrationStore(home), fitting.fit(simulated_rows(200), MODEL, "own")[0]
    keys = [("a", "1", "default"), ("a", "2", "default"), ("a", "1", "support"), ("b", "1", "default")]
    assert len({store.add(calibration, *key) for key in keys}) == len(keys)
    with pytest.raises(FileExistsError):
        store.add(calibration.model_copy(update={"source": "shipped"}), "a", "1")
    assert type(calibration).model_validate_json(store.path("a", "1").read_bytes()) == calibration

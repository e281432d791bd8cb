"""A quantised checkpoint is one model, whatever an engine calls the kernel that reads it."""

import pytest

from knowsvc.common.identity import digest
from knowsvc.releases.history import History
from knowsvc.releases.registry import Registry
from tests.support.rows import MODEL


def quantised(name):
    return MODEL.model_copy(update={"quantization": name})


@pytest.mark.parametrize(("one", "other"), [("awq", "awq_marlin"), ("gptq", "auto_gptq"), ("gptq_marlin", "auto_gptq")])
def test_the_kernels_of_one_method_give_one_identity(one, other):
    assert quantised(one).key == quantised(other).key and quantised(one).mismatch(quantised(other)) is None
    assert all("quantisation" in quantised(one).mismatch(quantised(each)) for each in ("fp8", None))


def test_a_history_that_format_1_stored_under_the_kernels_name_still_opens(home):
    model, registry = quantised("awq_marlin"), Registry(home)
    (home / "active").mkdir(parents=True)
    former = home / "active" / f"{digest(f'{model.weights} awq_marlin {model.chat_template}')}.json"
    former.write_text(History(model=model, promoted=["first"]).model_dump_json())
    with registry.editing(model) as history:
        history.promote("second")
    assert [each.promoted for each in registry.histories()] == [["first", "second"]]
    assert registry.history(quantised("awq")).active == "second"

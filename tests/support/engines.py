"""Marks for a test that takes `server`, which is otherwise run on all four real ones."""

import pytest

# For what the pipeline decides above the engines, such as formats, tasks and wording.
on_one_engine = pytest.mark.parametrize("server", ["local"], indirect=True)
# For what differs only between our own app and the plugin in vLLM's.
on_each_app = pytest.mark.parametrize("server", ["local", pytest.param("vllm", marks=pytest.mark.vllm)], indirect=True)

"""The interface between knowsvc and the `trainer` package, which imports nothing else of knowsvc's.

It builds prompts, signals, grades and releases with the code that serves. The trainer keeps the algorithms and the
gate's rules. The interface is split by what each part takes to import:

- this package, and `cli`: errors, files and the console. They are light enough for `--help`.
- `data`: questions, their split, and grading. It needs no torch.
- `model`: a copy of the model, passes over whole batches, and the parts of a new release.
- `service`: the active release, candidates, their trial, and promotion.
- `vllm`: passes over whole batches on vLLM.

The `__all__` of these six modules is the whole interface. It is not for other programs.
"""

from knowsvc.common.extras import is_installed, require
from knowsvc.common.files import PRIVATE, replacing
from knowsvc.common.identity import digest
from knowsvc.errors import DataError
from knowsvc.protocol import Json

__all__ = ["PRIVATE", "DataError", "Json", "digest", "is_installed", "replacing", "require"]

"""knowsvc says whether a model knows its answer.

The public surface is the HTTP API, the `knowsvc` command and the names below. Every submodule is internal.
"""

from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Abstention, Knowledge, Sentence, Support

__version__ = "0.3.0"
__all__ = ["Abstention", "Knowledge", "KnowsvcError", "Sentence", "Support", "__version__"]

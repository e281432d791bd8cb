"""Which model a calibration belongs to."""

import hashlib

from pydantic import BaseModel, ConfigDict


class ModelIdentity(BaseModel):
    """Matched by content, so a copy in a folder is the same model, and a revision that edits a README is too."""

    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None
    weights: str
    quantization: str | None
    chat_template: str

    @property
    def key(self) -> str:
        return self.keys[0]

    @property
    def keys(self) -> list[str]:
        """Its key, and then the one that format 1 stored things under, where that differs."""
        methods = dict.fromkeys((self._method, self.quantization))
        return [digest(f"{self.weights} {method} {self.chat_template}") for method in methods]

    @property
    def _method(self) -> str | None:
        """How the checkpoint is quantised. vLLM names the kernel that reads it instead, such as `awq_marlin`."""
        parts = (self.quantization or "").split("_")
        return next((method for method in ("awq", "gptq") if method in parts), self.quantization)

    def mismatch(self, served: "ModelIdentity") -> str | None:
        """Why something made for this model does not fit the served one, if it doesn't."""
        # In front of a remote server there are no weights to sample, and the hub's commit stands for them.
        same_commit = self.revision and (self.name, self.revision) == (served.name, served.revision)
        if self.weights != served.weights and not same_commit:
            if self.name != served.name:
                return f"it was made for the model {self.name}, not {served.name}"
            made_for, found = self.revision or self.weights, served.revision or served.weights
            return f"it was made for revision {made_for} of {self.name}, not {found}"
        if self._method != served._method:
            return f"it was made for quantisation {self.quantization}, not {served.quantization}"
        if self.chat_template != served.chat_template:
            return "it was made for another chat template"
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]

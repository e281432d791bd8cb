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
        return digest(f"{self.weights} {self.quantization} {self.chat_template}")

    def mismatch(self, served: "ModelIdentity") -> str | None:
        """Why something made for this model does not fit the served one, if it doesn't."""
        # In front of a remote server there are no weights to sample, and the hub's commit stands for them.
        same_commit = self.revision and (self.name, self.revision) == (served.name, served.revision)
        if self.weights != served.weights and not same_commit:
            if self.name != served.name:
                return f"it was made for the model {self.name}, not {served.name}"
            made_for, found = self.revision or self.weights, served.revision or served.weights
            return f"it was made for revision {made_for} of {self.name}, not {found}"
        if self.quantization != served.quantization:
            return f"it was made for quantisation {self.quantization}, not {served.quantization}"
        if self.chat_template != served.chat_template:
            return "it was made for another chat template"
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]

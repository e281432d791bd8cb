"""The public surface as data. After adding to it, run `python -m tests.compatibility.surface` to pin the addition."""

import json
from pathlib import Path
from types import SimpleNamespace

from typer.main import get_command

import knowsvc
from knowsvc.entrypoints.api.app import create_app
from knowsvc.entrypoints.cli.main import app
from knowsvc.settings import Settings
from trainer.cli.main import app as trainer_app

PINNED = Path(__file__).with_name("surface.json")


def commands(name, command):
    yield name, " ".join(sorted(option for parameter in command.params for option in parameter.opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    found = {
        "names": knowsvc.__all__,
        "models": {model.__name__: model.model_json_schema() for model in (knowsvc.Abstention, knowsvc.Knowledge)},
        "settings": list(Settings.model_fields),
        "commands": dict(
            [*commands("knowsvc", get_command(app)), *commands("knowsvc-train", get_command(trainer_app))]
        ),
        "openapi": create_app(SimpleNamespace(settings=Settings())).openapi()["paths"],
    }
    return json.loads(json.dumps(found), object_hook=_without_prose)


def _without_prose(schema):
    """Rewording a description is no change to the surface."""
    return {k: v for k, v in schema.items() if not (k in ("description", "summary", "title") and isinstance(v, str))}


if __name__ == "__main__":
    PINNED.write_text(json.dumps(surface(), indent=1) + "\n")

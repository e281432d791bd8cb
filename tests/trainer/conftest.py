import asyncio

import pytest

from tests.support.tiny import tiny_student
from trainer.cli.main import run
from trainer.facts import control
from trainer.facts.invention import invent
from trainer.facts.teaching import Course


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """A tiny model that knows some invented facts, and the file of questions on all of them."""
    folder, facts = tmp_path_factory.mktemp("taught"), invent(560, seed=0)
    course = Course(epochs=16, learning_rate=5e-3, seed=0)
    return asyncio.run(control.prepare(tiny_student(folder / "student", facts), facts, course, folder))


@pytest.fixture
def train(command):
    return lambda *arguments, **options: command(run, *arguments, **options)

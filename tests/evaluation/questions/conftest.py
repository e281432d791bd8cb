import pytest

from knowsvc.evaluation.questions import Columns, load_questions


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load text or bytes as a question file with a short, relative name."""
    monkeypatch.chdir(tmp_path)

    def load(content, name="faq.csv", **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_questions(name, Columns(**columns))

    return load

"""The file of profiles and named keys."""

import json
import random

import pytest

from knowsvc.common.config import Config
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import Abstention
from knowsvc.settings import Settings

SUPPORT = '# Our applications.\n[profiles.support]\nmode = "review"\n'
KEY = '\n[keys.helpdesk]\nrole = "app"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")

    def loaded(text, **settings):
        (path := tmp_path / "knowsvc.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Config.load(Settings(config=path, **settings))

    return loaded


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (SUPPORT + "task = grounded\n", 4, "not valid TOML"),
        (SUPPORT + 'message = """Wait', 4, "not valid TOML"),
        (SUPPORT + 'tsak = "grounded"\n', 4, "profiles.support.tsak: unknown key"),
        (SUPPORT + "\naudit_rate = 5\n", 5, "profiles.support.audit_rate: Input should be less than or equal to 1"),
        (SUPPORT + 'reuse = "yes"\n', 4, "profiles.support.reuse"),
        (SUPPORT + 'decide = "early"\n', 4, "decide: cannot be 'early' in mode 'review'"),
        (SUPPORT + 'profile = "default"\n', 4, "cannot name another"),
        (SUPPORT + 'webhook_urls = [\n  "hunter2",\n]\n', 4, "http://"),
        (SUPPORT + 'webhook_urls = ["http://127.0.0.1/hunter2"]\n', 4, "KNOWSVC_WEBHOOK_SECRET"),
        (SUPPORT + '[profiles."../up"]\n', 4, "pattern"),
        (SUPPORT + "[profile.sales]\n", 4, "profile: unknown key"),
        (SUPPORT + KEY, 5, "keys.helpdesk.secret_env: Field required"),
        (SUPPORT + KEY + 'secret = "hunter2"\n', 7, "keys.helpdesk.secret: unknown key"),
        (SUPPORT + KEY + 'secret_env = "hunter2"\n', 7, "no environment variable that it names is set"),
        (SUPPORT + KEY + 'secret_env = "SECRET"\nprofiles = ["suport"]\n', 8, "no profile 'suport'"),
        (SUPPORT + KEY + 'secret_env = "SECRET"\nprofiles = []\n', 8, "at least 1"),
        (KEY + 'secret_env = "SECRET"\n[keys]\nsam = {role = "admin", secret_env = "SECRET"}\n', 6, "same secret"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause_and_no_secret(load, text, line, cause, ending):
    with pytest.raises(KnowsvcError, match=rf"knowsvc.toml.*line {line}\b") as refusal:
        load(text.replace("\n", ending))
    assert cause in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_a_file_that_cannot_be_read_is_named(load, tmp_path):
    with pytest.raises(KnowsvcError, match="line 4: a TOML file must be UTF-8"):
        load((SUPPORT + 'message = "Un momento, señor"').encode("cp1252"))
    with pytest.raises(KnowsvcError, match=r"KNOWSVC_CONFIG: cannot read .*none\.toml"):
        Config.load(Settings(config=tmp_path / "none.toml"))


def test_a_profile_takes_what_it_leaves_out_from_the_server(load):
    hooks = {"webhook_urls": "http://127.0.0.1/all", "webhook_secret": "s"}
    text = "[profiles.sales]\n" + SUPPORT + "audit_rate = 0\nwebhook_urls = []\n"
    found = load(text, mode="hedge", audit_rate=0.1, **hooks).profiles
    assert [(name, each.mode, each.audit_rate, len(each.webhook_urls)) for name, each in found.items()] == [
        ("default", "hedge", 0.1, 1),
        ("sales", "hedge", 0.1, 1),
        ("support", "review", 0, 0),
    ]


def test_a_key_needs_only_one_of_its_secrets_and_a_command_needs_none(load, tmp_path):
    (key,) = load(KEY + 'secret_env = ["SECRET", "RETIRED"]').keys
    assert [secret.get_secret_value() for secret in key.secrets] == ["hunter2"]
    (path := tmp_path / "other.toml").write_text(SUPPORT + KEY + 'secret_env = "RETIRED"')
    assert list(Config.load(Settings(config=path).without_keys()).profiles) == ["default", "support"]


def test_a_requests_own_option_replaces_each_default_that_contradicts_it(load):
    config = load(SUPPORT + 'task = "grounded"\nmin_confidence = 0.8\nmessage = "One moment."\n')

    def options(sent):
        found = config.options(sent, ["support"])
        return found.mode, found.task, found.min_confidence, found.message

    assert options(None) == ("review", "grounded", 0.8, "One moment.")
    assert options({"max_risk": 0.1, "task": None}) == ("review", "grounded", None, "One moment.")
    assert options(False) == ("flag", "grounded", 0.8, None)
    assert options({"mode": "off"}) == ("off", None, None, None)


def test_a_profiles_defaults_never_change_or_refuse_what_a_request_may_send(load):
    draw = random.Random(0)
    values = {"min_confidence": 0.7, "max_risk": 0.1, "message": "No.", "decide": "early", "sentences": True}
    values |= {"samples": 4, "task": "choice", "meta": False, "check": True, "calls": "judge"}
    tried = 0
    for _ in range(300):
        defaults, sent = (dict(draw.sample(sorted(values.items()), 3)) for _ in range(2))
        sent["mode"] = draw.choice(["flag", "abstain", "review", "hedge"])
        try:
            Abstention.model_validate(defaults), Abstention.model_validate(sent)
        except RequestError:
            continue
        lines = (f"{name} = {json.dumps(value)}" for name, value in defaults.items())
        options = load("\n".join(["[profiles.default]", *lines])).options(sent, None)
        assert sent.items() <= Abstention.model_validate(options.model_dump()).model_dump().items()
        tried += 1
    assert tried > 50

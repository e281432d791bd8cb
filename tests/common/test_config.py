"""The file of profiles and named keys."""

import itertools
import json
import random
from collections import ChainMap, Counter
from typing import get_args

import pytest

from knowsvc.common.config import Config
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import Abstention, Mode
from knowsvc.settings import Settings

SUPPORT = '# Our applications.\n[profiles.support]\nmode = "review"\n'
KEY = '\n[keys.helpdesk]\nrole = "app"\n'
WHOLE_KEY = KEY + 'secret_env = "SECRET"\n'
HOOK = 'webhook_urls = ["http://127.0.0.1/hunter2"]\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")

    def loaded(text, **settings):
        (path := tmp_path / "knowsvc.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Config.load(Settings(config=path, **settings))

    return loaded


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (SUPPORT + "task = grounded\n", "line 4", "not valid TOML"),
        (SUPPORT + 'message = """Wait', "line 4", "not valid TOML"),
        (SUPPORT + 'tsak = "grounded"\n', "profiles.support.tsak", "unknown key"),
        (SUPPORT + "\naudit_rate = 5\n", "profiles.support.audit_rate", "Input should be less than or equal to 1"),
        (SUPPORT + 'reuse = "yes"\n', "profiles.support.reuse", "valid boolean"),
        (SUPPORT + 'decide = "early"\n', "profiles.support.decide", "cannot be 'early' in mode 'review'"),
        (SUPPORT + 'profile = "default"\n', "profiles.support.profile", "cannot name another"),
        (SUPPORT + 'webhook_urls = [\n  "hunter2",\n]\n', "profiles.support.webhook_urls", "http://"),
        (SUPPORT + HOOK, "profiles.support.webhook_urls", "KNOWSVC_WEBHOOK_SECRET"),
        (SUPPORT + '[profiles."../up"]\n', "profiles.../up", "pattern"),
        (SUPPORT + "[profile.sales]\n", "profile", "unknown key"),
        (KEY, "keys.helpdesk.secret_env", "Field required"),
        (KEY + 'secret = "hunter2"\n', "keys.helpdesk.secret", "unknown key"),
        (KEY + 'secret_env = "hunter2"\n', "keys.helpdesk.secret_env", "no environment variable that it names is set"),
        (WHOLE_KEY + 'profiles = ["suport"]\n', "keys.helpdesk.profiles", "no profile 'suport'"),
        (WHOLE_KEY + "profiles = []\n", "keys.helpdesk.profiles", "at least 1"),
        (WHOLE_KEY + '[keys]\nsam = {role = "admin", secret_env = "SECRET"}\n', "keys.sam.secret_env", "same secret"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause_and_no_secret(load, text, place, cause, ending):
    with pytest.raises(KnowsvcError, match=rf"knowsvc.toml.* {place}[:,)]") as refusal:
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


def test_a_requests_own_threshold_and_mode_replace_the_profiles(load):
    config = load(SUPPORT + 'task = "grounded"\nmin_confidence = 0.8\nmessage = "One moment."\n')

    def options(sent):
        found = config.options(sent, ["support"])
        return found.mode, found.task, found.min_confidence, found.message

    assert options(None) == ("review", "grounded", 0.8, "One moment.")
    assert options({"max_risk": 0.1, "task": None}) == ("review", "grounded", None, "One moment.")
    assert options(False) == ("flag", "grounded", 0.8, None)
    assert options({"mode": "off"}) == ("off", None, None, None)


OPTIONS = {
    "min_confidence": [0.7],
    "max_risk": [0.1],
    "message": ["No."],
    "decide": ["early", "after"],
    "sentences": [True, False],
    "samples": [4, 0],
    "phrasing": ["cautious"],
    "omission": ["(cut)"],
    "language": ["es"],
    "audit": [False],
    "synthetic": [True],
    "release": ["base"],
    "task": ["choice", "chat"],
    "meta": [False, True],
    "check": [True, False],
    "calls": ["judge", "deliver"],
}
EACH_OPTION = [{name: value} for name, values in OPTIONS.items() for value in values]
FURTHER_CHECKS = [{"calls": "judge"}, {"check": True}, {"samples": 4}, {"sentences": True}]


def is_valid(options):
    try:
        Abstention.model_validate(options)
    except RequestError:
        return False
    return True


def may_be_dropped(default, sent):
    if sent["mode"] == "off" or default in ({"decide": "early"}, {"meta": False}):
        return True
    if default.keys() <= {"min_confidence", "max_risk"}:
        return bool(sent.keys() & {"min_confidence", "max_risk"})
    if "message" in default:
        return sent["mode"] in ("flag", "hedge")
    if "omission" in default:
        return sent["mode"] != "trim"
    return "phrasing" in default and sent["mode"] != "hedge"


def test_a_request_never_silently_drops_a_profiles_protection(load):
    assert OPTIONS.keys() == Abstention.model_fields.keys() - {"mode", "profile"}
    refused = []
    for default in EACH_OPTION:
        ((name, value),) = default.items()
        config = load(f"[profiles.agent]\n{name} = {json.dumps(value)}")
        for option, mode in itertools.product(EACH_OPTION, get_args(Mode)):
            sent = option | {"mode": mode}
            if not is_valid(sent):
                continue
            try:
                found = config.options(sent, ["agent"]).model_dump()
            except RequestError as error:
                rival, asked = ("mode", "trim") if name == "max_risk" else ("decide", "early")
                assert (error.status, error.param) == (400, f"abstention.{rival}")
                assert f'"{asked}" cannot be combined with {name} = {json.dumps(value)} of the profile' in str(error)
                refused.append((default, sent))
                continue
            assert sent.items() <= found.items() and is_valid(found)
            if found[name] != value and name not in sent:
                assert may_be_dropped(default, sent) and not is_valid(default | sent), (default, sent)
    early = [{"decide": "early", "mode": mode} for mode in ("flag", "abstain")]
    trimmed = [option | {"mode": "trim"} for option in EACH_OPTION if "min_confidence" not in option]
    bounds = [default for default in EACH_OPTION if "max_risk" in default]
    expected = [*itertools.product(FURTHER_CHECKS, early), *itertools.product(bounds, filter(is_valid, trimmed))]
    assert sorted(refused, key=str) == sorted(expected, key=str)


def test_several_defaults_meet_a_request_as_each_does_alone(load):
    draw, outcomes = random.Random(0), Counter()
    for _ in range(400):
        defaults, sent = (dict(ChainMap(*draw.sample(EACH_OPTION, 4))) for _ in range(2))
        sent["mode"] = draw.choice(["flag", "abstain", "review", "hedge"])
        sent |= draw.choice([{}, {"decide": "early"}])
        if not (is_valid(defaults) and is_valid(sent)):
            continue
        lines = (f"{name} = {json.dumps(value)}" for name, value in defaults.items())
        config = load("\n".join(["[profiles.default]", *lines]))
        left = [{name: value} for name, value in defaults.items() if name not in sent]
        clashes = sent.get("decide") == "early" and any(each in FURTHER_CHECKS for each in left)
        outcomes[clashes] += 1
        if clashes:
            with pytest.raises(RequestError, match="of the profile 'default'"):
                config.options(sent, None)
        else:
            kept = ChainMap(*(each for each in left if is_valid(each | sent)))
            assert config.options(sent, None) == Abstention(**sent, **kept, profile="default")
    assert outcomes[True] > 5 and outcomes[False] > 50

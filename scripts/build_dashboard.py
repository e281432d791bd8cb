"""Write the Grafana dashboard that Compose and the chart both provision.

python scripts/build_dashboard.py
"""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import barchart, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    LegendDisplayMode,
    LegendPlacement,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

TARGET = Path(__file__).parent.parent / "charts" / "knowsvc" / "files" / "dashboard.json"
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
SHARE = "percentunit"
WITHHELD = 'action=~"abstained|sent_to_review"'
CLAIMS = 'task!="chat"'
BY_PROFILE = (
    "live_",
    "queue_",
    "verdicts_",
    "known_",
    "confidence_",
    "low_meta_",
    "calibration_",
    "audit_",
    "uncertified",
)
# With any other reason, a reply that needed a confidence got none.
UNSCORED = 'reason!~"none|no_claim|tool_call|model_declined|risk_not_certified"'
# Where Prometheus sets no namespace, as in Compose, the variable is empty, and so matches.
DEPLOYMENT = 'namespace="$namespace", job="$job"'
ANSWER_COLOURS = {"yes": "green", "probably": "green", "partly": "orange", "no": "red", "unknown": "text"}
TOO_FEW = "too few audits"


def series(name: str, labels: str = "") -> str:
    matchers = [DEPLOYMENT, 'profile="$profile"' if name.startswith(BY_PROFILE) else "", labels]
    return f"knowsvc_{name}{{{', '.join(filter(None, matchers))}}}"


def total(name: str, by: str = "", labels: str = "") -> str:
    return f"sum{by and f' by ({by}) '}({series(name, labels)})"


def rate(name: str, by: str = "", labels: str = "") -> str:
    return f"sum{by and f' by ({by}) '}(rate({series(name, labels)}[$__rate_interval]))"


def fair(query: str) -> str:
    """Leave out the figures of labelled answers alone, which the server publishes until it has enough audits."""
    return f"{query} and on () {total('live_weighted')} == 1"


def live(figure: str) -> str:
    return fair(total(f"live_{figure}", labels='bound="estimate"'))


def recent(name: str, labels: str = "") -> str:
    return f"sum(increase({series(name, labels)}[$__range]))"


def share(part: str, whole: str) -> str:
    """A counter has no series until its first event, and that is a share of 0."""
    return f"({part} or vector(0)) / {whole}"


def quantile(level: float, name: str, by: str) -> str:
    return f"histogram_quantile({level}, {rate(name + '_bucket', 'le, ' + by)})"


def panel(kind: Any, title: str, description: str, unit: str, width: int, height: int) -> Any:
    return kind.Panel().title(title).description(description).datasource(SOURCE).unit(unit).span(width).height(height)


def legend() -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(LegendDisplayMode.LIST)
        .placement(LegendPlacement.BOTTOM)
    )


def number(title: str, description: str, query: str, unit: str, colours: dict[float | None, str]) -> stat.Panel:
    """`colours` holds each colour by the value that it starts from."""
    steps = [model.Threshold(value=start, color=colour) for start, colour in colours.items()]
    return (
        panel(stat, title, description, unit, width=3, height=4)
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(BigValueGraphMode.NONE)
        .no_value(TOO_FEW)
    )


def graph(title: str, description: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    built = panel(timeseries, title, description, unit, width=8, height=8).legend(legend()).axis_soft_min(0)
    for letter, (name, query) in zip("ABCDEF", queries.items(), strict=False):
        built.with_target(prometheus.Dataquery().expr(query).legend_format(name).range().ref_id(letter))
    return built


def reliability() -> barchart.Panel:
    told = "Answers in tenths, from least to most confident. Where the confidence is true, the two bars are level."
    built = panel(barchart, "Reliability diagram", told, SHARE, width=8, height=8).x_field("bin").min(0).max(1)
    for letter, name in (("A", "confidence"), ("B", "accuracy")):
        query = prometheus.Dataquery().expr(fair(total(f"live_bin_{name}", "bin")))
        built.with_target(query.instant().format(PromQueryFormat.TABLE).ref_id(letter))
    steps = {
        "joinByField": {"byField": "bin", "mode": "outer"},
        "filterFieldsByName": {"include": {"pattern": "bin|Value.*"}},
        "organize": {"renameByName": {"Value #A": "Confidence", "Value #B": "Right"}},
    }
    return (
        built.no_value(TOO_FEW)
        .legend(legend())
        .transformations([model.DataTransformerConfig(name, options=o) for name, o in steps.items()])
    )


def trust() -> stat.Panel:
    told = "The review page's Calibration view says why, and what to do next."
    query = prometheus.Dataquery().expr(total("live_trust", "answer")).legend_format("{{answer}}").instant().ref_id("A")
    built = (
        panel(stat, "Can the flag be trusted?", told, "none", width=6, height=4)
        .with_target(query)
        .text_mode(BigValueTextMode.NAME)
        .color_mode(BigValueColorMode.BACKGROUND)
        .graph_mode(BigValueGraphMode.NONE)
    )
    for answer, colour in ANSWER_COLOURS.items():
        built.override_by_name(answer, [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return built


def in_words(title: str, description: str, query: str, words: dict[int, tuple[str, str]], absent: str) -> stat.Panel:
    """`words` holds each value's text and colour."""
    results = {str(value): model.ValueMappingResult(text=text, color=colour) for value, (text, colour) in words.items()}
    built = number(title, description, query, "none", {None: "text"})
    return built.mappings([model.ValueMap(options=results)]).no_value(absent)


def health() -> list[stat.Panel]:
    """These need no audits. Each share is of the time that the dashboard shows."""
    verdicts, requests = recent("verdicts_total"), recent("requests_total")
    withheld = share(recent("verdicts_total", WITHHELD), verdicts)
    unscored = share(recent("verdicts_total", UNSCORED), verdicts)
    failed = share(recent("requests_total", 'result="failed"'), requests)
    shares = [
        number("Withheld", "Abstained, or sent to review.", withheld, SHARE, {None: "text", 0.95: "red"}),
        number("Unscored", "A fault left no confidence.", unscored, SHARE, {None: "green", 0.02: "orange", 0.1: "red"}),
        number("Failed", "Requests of any profile.", failed, SHARE, {None: "green", 0.01: "orange", 0.05: "red"}),
    ]
    reader = {0: ("down", "red"), 1: ("up", "green")}
    certificate = {0: ("none lacking", "green"), 1: ("lacking", "red")}
    return [
        *(each.no_value("no traffic") for each in shares),
        in_words("Reader", "On every replica.", f"min({series('reader_up')})", reader, "not in use"),
        in_words("Certificate", "For the profile's max_risk.", f"max({series('uncertified')})", certificate, "–"),
        number("Replicas up", "", f"sum(up{{{DEPLOYMENT}}})", "none", {None: "red", 1: "green"}).no_value("none"),
        number("Audit rate", "At 0, the answer above stays unknown.", total("audit_rate"), SHARE, {None: "text"}),
        number(
            "Tasks not trusted",
            "The review page's Calibration view names them.",
            total("live_task_untrusted"),
            "none",
            {None: "green", 1: "red"},
        ),
    ]


def rows() -> dict[str, list[Any]]:
    verdicts, plain = rate("verdicts_total"), {None: "text"}
    claims = rate("verdicts_total", labels=CLAIMS)
    return {
        "Can the flag be trusted?": [
            trust(),
            number("Wrong among known", "Of the answers with knows: true.", live("error_among_known"), SHARE, plain),
            number(
                "Calibration error",
                "The ECE, from 200 labels on.",
                live("ece"),
                SHARE,
                {None: "green", 0.08: "orange", 0.15: "red"},
            ),
            number(
                "AUROC", "0.5 is a coin toss.", live("auroc"), "none", {None: "red", 0.6: "orange", 0.7: "green"}
            ).decimals(2),
            number("Known", "The share of answers with knows: true.", live("coverage"), SHARE, plain),
            number(
                "Labels",
                "What the figures rest on, as random labels.",
                total("live_effective_labels"),
                "none",
                {None: "orange", 200: "green"},
            ).decimals(0),
            number(
                "Audits needed", "Until the flag can be judged.", total("live_audits_needed"), "none", plain
            ).decimals(0),
        ],
        "Is it working?": health(),
        "Calibration": [
            reliability(),
            graph(
                "Calibration error",
                "With its 95% interval. Vertical lines are swaps.",
                SHARE,
                {"{{bound}}": fair(total("live_ece", "bound"))},
            ).no_value(TOO_FEW),
            graph(
                "Telling right from wrong",
                "Higher is better, but for the Brier score.",
                "none",
                {"AUROC": live("auroc"), "d′": live("dprime"), "Brier": live("brier")},
            ).no_value(TOO_FEW),
        ],
        "Abstention and coverage": [
            graph(
                "Verdicts", "By what happened to the answer.", "reqps", {"{{action}}": rate("verdicts_total", "action")}
            ),
            graph(
                "Coverage",
                "These need no labels.",
                SHARE,
                {
                    "known": f"{rate('known_answers_total')} / {claims}",
                    "mean confidence": f"{rate('confidence_sum')} / {rate('confidence_count')}",
                    "meta pass off the point": f"{rate('low_meta_mass_total')} / {verdicts}",
                },
            ),
            graph(
                "Reasons",
                "Any but none is an answer that was not simply scored.",
                "reqps",
                {"{{reason}}": rate("verdicts_total", "reason")},
            ),
        ],
        "Faults": [
            graph(
                "Withheld and unscored",
                "As shares of all verdicts.",
                SHARE,
                {
                    "withheld": share(rate("verdicts_total", labels=WITHHELD), verdicts),
                    "unscored": share(rate("verdicts_total", labels=UNSCORED), verdicts),
                },
            ),
            graph(
                "Requests",
                "Of any profile. A refused one was the caller's fault.",
                "reqps",
                {"{{result}}": rate("requests_total", "result")},
            ),
            graph(
                "Failed passes",
                "A verdict goes on without such a pass, or fails closed.",
                "reqps",
                {
                    "{{pass}}": rate("pass_failures_total", "pass", 'pass!="reader"'),
                    "reader": rate("reader_failures_total"),
                },
            ),
        ],
        "Tasks": [
            graph(
                "Verdicts by task",
                "A reply that claims nothing is chat.",
                "reqps",
                {"{{task}}": rate("verdicts_total", "task")},
            ),
            graph(
                "Known, by task",
                "The share of each task's answers with knows: true.",
                SHARE,
                {"{{task}}": f"{rate('known_answers_total', 'task')} / {rate('verdicts_total', 'task', CLAIMS)}"},
            ),
            graph(
                "Drift, by task",
                "How far recent confidences lie from those of the own calibration's rows. Above 0.25 is a shift.",
                "none",
                {"{{task}}": f"max by (task) ({series('calibration_drift')})"},
            ).no_value("needs an own calibration, and 200 verdicts"),
        ],
        "The review queue": [
            graph(
                "Unresolved items", "Someone waits for each review.", "none", {"{{kind}}": total("queue_items", "kind")}
            ),
            graph("The oldest item's wait", "", "s", {"{{kind}}": total("queue_oldest_seconds", "kind")}),
            graph(
                "Labels",
                "On the active release's recent answers.",
                "none",
                {"{{source}}": total("live_labels", "source")},
            ),
        ],
        "Cost": [
            graph(
                "Each pass's time",
                "The passes run side by side, so the slower one is the request's time.",
                "s",
                {
                    "{{pass}}, median": quantile(0.5, "pass_seconds", "pass"),
                    "{{pass}}, p95": quantile(0.95, "pass_seconds", "pass"),
                },
            ),
            graph(
                "Upstream tokens of the further passes",
                "Each second. The cached ones are among the prompt's.",
                "none",
                {"{{pass}}, {{kind}}": rate("upstream_pass_tokens_total", "pass, kind")},
            ).no_value("only in front of an upstream"),
            graph(
                "Turned away",
                "At a limit, or by the database.",
                "reqps",
                {
                    "{{limit}}": rate("over_limit_requests_total", "limit"),
                    "unrecorded": rate("unrecorded_verdicts_total"),
                },
            ),
        ],
        "Training and releases": [
            graph(
                "The last training run",
                "On its training batches.",
                "none",
                {
                    name: total(f"training_{metric}")
                    for name, metric in {
                        "progress": "progress_ratio",
                        "reward": "reward",
                        "d′": "dprime",
                        "yes ratio": "yes_ratio",
                    }.items()
                },
            ),
            graph("The gate's rulings", "", "none", {"{{result}}": total("gate_rulings", "result")}),
            graph("Replicas on each release", "", "none", {"{{release}}": total("release_info", "release")}),
        ],
    }


def build() -> str:
    swapped = f"""sum(increase({series("swaps_total", 'result="ok"')}[2m])) > 0"""
    variables = {
        "namespace": "knowsvc_release_info",
        "job": 'knowsvc_release_info{namespace="$namespace"}',
        "profile": f"knowsvc_known_answers_total{{{DEPLOYMENT}}}",
    }
    board = (
        dashboard.Dashboard("knowsvc")
        .uid("knowsvc")
        .refresh("30s")
        .time("now-6h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .annotation(dashboard.AnnotationQuery().name("Swaps").datasource(SOURCE).icon_color("purple").expr(swapped))
    )
    for name, selector in variables.items():
        variable = dashboard.QueryVariable(name).datasource(SOURCE).query(f"label_values({selector}, {name})")
        board.with_variable(variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED))
    for title, panels in rows().items():
        board.with_row(dashboard.Row(title))
        for each in panels:
            board.with_panel(each)
    built = json.loads(JSONEncoder().encode(board.build()))
    for index, each in enumerate(built["panels"], 1):
        each["id"] = index
    return json.dumps(built, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build(), encoding="utf-8")

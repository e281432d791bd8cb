# For `promtool test rules`. Each job or namespace is one case. Only those that start with "firing" may raise their alert.
rule_files: [../../charts/knowsvc/files/rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'knowsvc_live_ece{job="firing",profile="support",bound="low"}', values: 0.08+0x60}
      - {series: 'knowsvc_live_effective_labels{job="firing",profile="support"}', values: 400+0x60}
      - {series: 'knowsvc_live_weighted{job="firing",profile="support"}', values: 1+0x60}
      - {series: 'knowsvc_live_ece{job="firing",profile="fine",bound="low"}', values: 0.01+0x60}
      - {series: 'knowsvc_live_effective_labels{job="firing",profile="fine"}', values: 400+0x60}
      - {series: 'knowsvc_live_weighted{job="firing",profile="fine"}', values: 1+0x60}
      - {series: 'knowsvc_live_ece{job="noise",bound="low"}', values: 0+0x60}
      - {series: 'knowsvc_live_ece{job="noise",bound="estimate"}', values: 0.09+0x60}
      - {series: 'knowsvc_live_effective_labels{job="noise"}', values: 400+0x60}
      - {series: 'knowsvc_live_weighted{job="noise"}', values: 1+0x60}
      - {series: 'knowsvc_live_ece{job="few",bound="low"}', values: 0.08+0x60}
      - {series: 'knowsvc_live_effective_labels{job="few"}', values: 40+0x60}
      - {series: 'knowsvc_live_weighted{job="few"}', values: 1+0x60}
      - {series: 'knowsvc_live_ece{job="unfair",bound="low"}', values: 0.08+0x60}
      - {series: 'knowsvc_live_effective_labels{job="unfair"}', values: 400+0x60}
      - {series: 'knowsvc_live_weighted{job="unfair"}', values: 0+0x60}
      - {series: 'knowsvc_live_ece{job="demo",profile="default.demo",bound="low"}', values: 0.08+0x60}
      - {series: 'knowsvc_live_effective_labels{job="demo",profile="default.demo"}', values: 400+0x60}
      - {series: 'knowsvc_live_weighted{job="demo",profile="default.demo"}', values: 1+0x60}
    alert_rule_test:
      - {eval_time: 10m, alertname: KnowsvcCalibrationDrift}
      - eval_time: 40m
        alertname: KnowsvcCalibrationDrift
        exp_alerts:
          - exp_labels: {job: firing, profile: support, severity: warning}
            exp_annotations:
              summary: The confidence is no longer true.
              runbook_url: docs/runbook.md#knowsvccalibrationdrift

  - interval: 1m
    input_series:
      - {series: 'knowsvc_live_risk_excess{job="firing",bound="low"}', values: 0.02+0x30}
      - {series: 'knowsvc_live_risk_labels{job="firing"}', values: 80+0x30}
      - {series: 'knowsvc_live_risk_excess{job="holds",bound="low"}', values: -0.01+0x30}
      - {series: 'knowsvc_live_risk_labels{job="holds"}', values: 80+0x30}
      - {series: 'knowsvc_live_risk_excess{job="few",bound="low"}', values: 0.02+0x30}
      - {series: 'knowsvc_live_risk_labels{job="few"}', values: 8+0x30}
      - {series: 'knowsvc_live_risk_excess{job="demo",profile="default.demo",bound="low"}', values: 0.02+0x30}
      - {series: 'knowsvc_live_risk_labels{job="demo",profile="default.demo"}', values: 80+0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: KnowsvcRiskBoundBroken
        exp_alerts:
          - exp_labels: {job: firing, severity: critical}
            exp_annotations:
              summary: Known answers are wrong more often than max_risk allows.
              runbook_url: docs/runbook.md#knowsvcriskboundbroken

  - interval: 1m
    input_series:
      - {series: 'knowsvc_confidence_count{job="firing",instance="a"}', values: 0+3x300}
      - {series: 'knowsvc_confidence_sum{job="firing",instance="a"}', values: 0+1.8x200 360.6+0.6x99}
      - {series: 'knowsvc_confidence_count{job="firing",instance="b"}', values: 0+3x300}
      - {series: 'knowsvc_confidence_sum{job="firing",instance="b"}', values: 0+1.8x200 360.6+0.6x99}
      - {series: 'knowsvc_confidence_count{job="steady"}', values: 0+10x300}
      - {series: 'knowsvc_confidence_sum{job="steady"}', values: 0+6x300}
      - {series: 'knowsvc_confidence_count{job="few"}', values: 0+1x300}
      - {series: 'knowsvc_confidence_sum{job="few"}', values: 0+0.6x200 120.2+0.2x99}
      - {series: 'knowsvc_confidence_count{job="demo",profile="default.demo"}', values: 0+6x300}
      - {series: 'knowsvc_confidence_sum{job="demo",profile="default.demo"}', values: 0+3.6x200 721.2+1.2x99}
    alert_rule_test:
      - {eval_time: 190m, alertname: KnowsvcConfidenceShift}
      - eval_time: 260m
        alertname: KnowsvcConfidenceShift
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: The mean confidence has moved from the day before.
              runbook_url: docs/runbook.md#knowsvcconfidenceshift

  - interval: 1m
    input_series:
      - {series: 'knowsvc_queue_oldest_seconds{job="firing",kind="review"}', values: 0+60x90}
      - {series: 'knowsvc_queue_oldest_seconds{job="audits",kind="audit"}', values: 0+60x90}
      - {series: 'knowsvc_queue_oldest_seconds{job="demo",profile="default.demo",kind="review"}', values: 0+60x90}
      - {series: 'knowsvc_swaps_total{job="firing",result="failed"}', values: 0+0x9 1+0x80}
      - {series: 'knowsvc_swaps_total{job="fine",result="ok"}', values: 0+0x9 1+0x80}
      - {series: 'knowsvc_release_info{job="firing",release="base"}', values: 1+0x90}
      - {series: 'knowsvc_release_info{job="fine",release="base",instance="a"}', values: 1+0x90}
      - {series: 'knowsvc_queue_items{job="fine",kind="review",instance="b"}', values: 0+0x90}
    alert_rule_test:
      - {eval_time: 50m, alertname: KnowsvcQueueStuck}
      - eval_time: 80m
        alertname: KnowsvcQueueStuck
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: Someone has waited too long for a reviewer.
              runbook_url: docs/runbook.md#knowsvcqueuestuck
      - eval_time: 15m
        alertname: KnowsvcSwapFailed
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: A release was refused, or did not load.
              runbook_url: docs/runbook.md#knowsvcswapfailed
      - {eval_time: 60m, alertname: KnowsvcSwapFailed}
      - eval_time: 10m
        alertname: KnowsvcDatabaseDown
        exp_alerts:
          - exp_labels: {job: firing, severity: critical}
            exp_annotations:
              summary: No replica can use the database.
              runbook_url: docs/runbook.md#knowsvcdatabasedown

  - interval: 1m
    input_series:
      - {series: 'knowsvc_calibration_drift{job="firing",profile="support",task="grounded"}', values: 0.4+0x90}
      - {series: 'knowsvc_calibration_drift{job="steady",profile="support",task="recall",instance="a"}', values: 0.2+0x90}
      - {series: 'knowsvc_calibration_drift{job="steady",profile="support",task="recall",instance="b"}', values: 0.2+0x90}
    alert_rule_test:
      - {eval_time: 50m, alertname: KnowsvcTrafficDrifted}
      - eval_time: 70m
        alertname: KnowsvcTrafficDrifted
        exp_alerts:
          - exp_labels: {job: firing, profile: support, task: grounded, severity: warning}
            exp_annotations:
              summary: The traffic is no longer like the rows that its calibration was fitted on.
              runbook_url: docs/runbook.md#knowsvctrafficdrifted

  - interval: 1m
    input_series:
      - {series: 'up{namespace="firing",job="knowsvc"}', values: 1+0x9 0+0x50}
      - {series: 'up{namespace="staging",job="knowsvc"}', values: 1+0x60}
      - {series: 'up{namespace="one-of-two",job="knowsvc",instance="a"}', values: 1+0x9 0+0x50}
      - {series: 'up{namespace="one-of-two",job="knowsvc",instance="b"}', values: 1+0x60}
      - {series: 'up{namespace="restarted",job="knowsvc"}', values: 1+0x9 0 0 1+0x48}
      - {series: 'up{namespace="firing-pod-gone",job="llm"}', values: 1+0x9 stale}
      - {series: 'knowsvc_release_info{namespace="firing-pod-gone",job="llm",release="base"}', values: 1+0x9 stale}
      - {series: 'up{namespace="loading",job="knowsvc"}', values: 0+0x29 1+0x30}
      - {series: 'up{namespace="firing-never-up",job="prod-knowsvc"}', values: 0+0x60}
      - {series: 'up{job="postgres"}', values: 1+0x9 0+0x50}
      - {series: 'knowsvc_ready{job="firing"}', values: 1+0x9 0+0x50}
      - {series: 'knowsvc_ready{job="fine",instance="a"}', values: 0+0x60}
      - {series: 'knowsvc_ready{job="fine",instance="b"}', values: 1+0x60}
    alert_rule_test:
      - {eval_time: 12m, alertname: KnowsvcServerDown}
      - eval_time: 20m
        alertname: KnowsvcServerDown
        exp_alerts:
          - exp_labels: {namespace: firing, job: knowsvc, severity: critical}
            exp_annotations:
              summary: No replica can be reached.
              runbook_url: docs/runbook.md#knowsvcserverdown
          - exp_labels: {namespace: firing-pod-gone, job: llm, severity: critical}
            exp_annotations:
              summary: No replica can be reached.
              runbook_url: docs/runbook.md#knowsvcserverdown
      - {eval_time: 29m, alertname: KnowsvcServerNotStarting}
      - eval_time: 50m
        alertname: KnowsvcServerNotStarting
        exp_alerts:
          - exp_labels: {namespace: firing-never-up, job: prod-knowsvc, severity: critical}
            exp_annotations:
              summary: No replica has been up for a day, or ever.
              runbook_url: docs/runbook.md#knowsvcservernotstarting
      - eval_time: 20m
        alertname: KnowsvcNotReady
        exp_alerts:
          - exp_labels: {job: firing, severity: critical}
            exp_annotations:
              summary: The server is alive, but its engine cannot answer.
              runbook_url: docs/runbook.md#knowsvcnotready

  - interval: 1m
    input_series:
      - {series: 'knowsvc_requests_total{job="firing",result="ok"}', values: 0+9x30}
      - {series: 'knowsvc_requests_total{job="firing",result="failed"}', values: 0+1x30}
      - {series: 'knowsvc_over_limit_requests_total{job="firing",limit="in_flight"}', values: 0+2x30}
      - {series: 'knowsvc_requests_total{job="busy",result="ok"}', values: 0+100x30}
      - {series: 'knowsvc_requests_total{job="busy",result="refused"}', values: 0+50x30}
      - {series: 'knowsvc_requests_total{job="busy",result="failed"}', values: 0+1x30}
      - {series: 'knowsvc_over_limit_requests_total{job="busy",limit="in_flight"}', values: 0+1x30}
      - {series: 'knowsvc_requests_total{job="few",result="failed"}', values: 0+0x9 2+0x20}
      - {series: 'knowsvc_upstream_changes_total{job="firing"}', values: 0+0x9 1+0x20}
      - {series: 'knowsvc_upstream_changes_total{job="fine"}', values: 0+0x30}
      - {series: 'knowsvc_reader_up{job="firing",instance="a"}', values: 0+0x30}
      - {series: 'knowsvc_reader_up{job="firing",instance="b"}', values: 1+0x30}
      - {series: 'knowsvc_reader_failures_total{job="firing-failures"}', values: 0+1x30}
      - {series: 'knowsvc_reader_up{job="fine"}', values: 1+0x30}
      - {series: 'knowsvc_reader_failures_total{job="fine"}', values: 0+0x9 1+0x20}
      - {series: 'knowsvc_pass_failures_total{job="firing",pass="meta"}', values: 0+5x30}
      - {series: 'knowsvc_pass_seconds_count{job="firing",pass="meta"}', values: 0+10x30}
      - {series: 'knowsvc_pass_failures_total{job="firing",pass="check"}', values: 0+1x30}
      - {series: 'knowsvc_pass_seconds_count{job="firing",pass="check"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: KnowsvcRequestsFailing
        exp_alerts:
          - exp_labels: {job: firing, severity: critical}
            exp_annotations:
              summary: Many requests end in an error.
              runbook_url: docs/runbook.md#knowsvcrequestsfailing
      - eval_time: 20m
        alertname: KnowsvcOverloaded
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: Many requests are turned away at the limit of requests in flight.
              runbook_url: docs/runbook.md#knowsvcoverloaded
      - eval_time: 20m
        alertname: KnowsvcUpstreamChanged
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: The upstream's system_fingerprint has changed.
              runbook_url: docs/runbook.md#knowsvcupstreamchanged
      - eval_time: 20m
        alertname: KnowsvcReaderDown
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: The reader is down, or often fails.
              runbook_url: docs/runbook.md#knowsvcreaderdown
          - exp_labels: {job: firing-failures, severity: warning}
            exp_annotations:
              summary: The reader is down, or often fails.
              runbook_url: docs/runbook.md#knowsvcreaderdown
      - eval_time: 20m
        alertname: KnowsvcPassesFailing
        exp_alerts:
          - exp_labels: {job: firing, pass: meta, severity: warning}
            exp_annotations:
              summary: A pass often fails, so verdicts are given without it, or not at all.
              runbook_url: docs/runbook.md#knowsvcpassesfailing

  - interval: 1m
    input_series:
      - {series: 'knowsvc_verdicts_total{job="firing",profile="support",action="abstained",reason="logprobs_unavailable",task="recall"}', values: 0+5x30}
      - {series: 'knowsvc_verdicts_total{job="firing",profile="support",action="answered",reason="no_claim",task="chat"}', values: 0+5x30}
      - {series: 'knowsvc_verdicts_total{job="demo",profile="default.demo",action="abstained",reason="logprobs_unavailable",task="recall"}', values: 0+5x30}
      - {series: 'knowsvc_verdicts_total{job="careful",profile="support",action="abstained",reason="none",task="recall"}', values: 0+50x30}
      - {series: 'knowsvc_verdicts_total{job="careful",profile="support",action="abstained",reason="model_declined",task="recall"}', values: 0+20x30}
      - {series: 'knowsvc_verdicts_total{job="careful",profile="support",action="abstained",reason="incomplete",task="fields"}', values: 0+1x30}
      - {series: 'knowsvc_verdicts_total{job="careful",profile="support",action="answered",reason="none",task="recall"}', values: 0+20x30}
      - {series: 'knowsvc_verdicts_total{job="all-reviewed",profile="support",action="sent_to_review",reason="none",task="recall"}', values: 0+50x30}
      - {series: 'knowsvc_uncertified{job="firing",profile="support"}', values: 1+0x30}
      - {series: 'knowsvc_uncertified{job="firing",profile="default"}', values: 0+0x30}
      - {series: 'knowsvc_verdicts_total{job="firing-requests",profile="default",action="answered",reason="risk_not_certified",task="recall"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: KnowsvcRepliesUnscored
        exp_alerts:
          - exp_labels: {job: firing, profile: support, severity: critical}
            exp_annotations:
              summary: Many replies cannot be scored, and so are not known.
              runbook_url: docs/runbook.md#knowsvcrepliesunscored
      - eval_time: 20m
        alertname: KnowsvcEverythingWithheld
        exp_alerts:
          - exp_labels: {job: firing, profile: support, severity: critical}
            exp_annotations:
              summary: Nearly every answer is withheld.
              runbook_url: docs/runbook.md#knowsvceverythingwithheld
      - eval_time: 20m
        alertname: KnowsvcRiskNotCertified
        exp_alerts:
          - exp_labels: {job: firing, profile: support, severity: critical}
            exp_annotations:
              summary: A max_risk has no certificate on this model, so no answer under it is known.
              runbook_url: docs/runbook.md#knowsvcrisknotcertified
          - exp_labels: {job: firing-requests, profile: default, severity: critical}
            exp_annotations:
              summary: A max_risk has no certificate on this model, so no answer under it is known.
              runbook_url: docs/runbook.md#knowsvcrisknotcertified

  - interval: 5m
    input_series:
      - {series: 'knowsvc_verdicts_total{job="firing",task="recall"}', values: 0+50x50}
      - {series: 'knowsvc_known_answers_total{job="firing",task="recall"}', values: 0+30x30 905+5x19}
      - {series: 'knowsvc_verdicts_total{job="dip",task="recall"}', values: 0+50x50}
      - {series: 'knowsvc_known_answers_total{job="dip",task="recall"}', values: 0+30x30 920+20x19}
      - {series: 'knowsvc_verdicts_total{job="night",task="recall"}', values: 0+50x30 1501+1x19}
      - {series: 'knowsvc_known_answers_total{job="night",task="recall"}', values: 0+30x30 900+0x19}
    alert_rule_test:
      - {eval_time: 150m, alertname: KnowsvcCoverageFell}
      - eval_time: 220m
        alertname: KnowsvcCoverageFell
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: Far fewer answers are known than on the day before.
              runbook_url: docs/runbook.md#knowsvccoveragefell

  # Two namespaces have a release of one name.
  - interval: 1m
    input_series:
      - {series: 'knowsvc_live_trust{namespace="firing",job="knowsvc",profile="default",answer="no"}', values: 1+0x70}
      - {series: 'knowsvc_live_trust{namespace="staging",job="knowsvc",profile="default",answer="yes"}', values: 1+0x70}
      - {series: 'knowsvc_live_task_untrusted{namespace="staging",job="knowsvc",profile="default",task="recall"}', values: 0+0x70}
      - {series: 'knowsvc_live_trust{namespace="staging",job="knowsvc",profile="default.demo",answer="no"}', values: 1+0x70}
      - {series: 'knowsvc_live_trust{namespace="firing-task",job="knowsvc",profile="default",answer="partly"}', values: 1+0x70}
      - {series: 'knowsvc_live_task_untrusted{namespace="firing-task",job="knowsvc",profile="default",task="recall"}', values: 1+0x70}
      - {series: 'knowsvc_live_ece{namespace="firing",job="knowsvc",bound="low"}', values: 0.08+0x70}
      - {series: 'knowsvc_live_effective_labels{namespace="firing",job="knowsvc"}', values: 400+0x70}
      - {series: 'knowsvc_live_weighted{namespace="firing",job="knowsvc"}', values: 1+0x70}
      - {series: 'knowsvc_live_ece{namespace="staging",job="knowsvc",bound="low"}', values: 0+0x70}
      - {series: 'knowsvc_live_effective_labels{namespace="staging",job="knowsvc"}', values: 400+0x70}
      - {series: 'knowsvc_live_weighted{namespace="staging",job="knowsvc"}', values: 1+0x70}
    alert_rule_test:
      - eval_time: 20m
        alertname: KnowsvcFlagUntrusted
        exp_alerts:
          - exp_labels: {namespace: firing, job: knowsvc, profile: default, severity: critical}
            exp_annotations:
              summary: Audits show that the flag cannot be trusted.
              runbook_url: docs/runbook.md#knowsvcflaguntrusted
          - exp_labels: {namespace: firing-task, job: knowsvc, profile: default, severity: critical}
            exp_annotations:
              summary: Audits show that the flag cannot be trusted.
              runbook_url: docs/runbook.md#knowsvcflaguntrusted
      - eval_time: 40m
        alertname: KnowsvcCalibrationDrift
        exp_alerts:
          - exp_labels: {namespace: firing, job: knowsvc, severity: warning}
            exp_annotations:
              summary: The confidence is no longer true.
              runbook_url: docs/runbook.md#knowsvccalibrationdrift

  # A healthy default install, which takes twenty minutes to load its model.
  - interval: 5m
    input_series:
      - {series: 'up{job="knowsvc"}', values: 0+0x3 1+0x60}
      - {series: 'knowsvc_ready{job="knowsvc"}', values: _x4 1+0x60}
      - {series: 'knowsvc_release_info{job="knowsvc",release="base"}', values: _x4 1+0x60}
      - {series: 'knowsvc_reader_up{job="knowsvc"}', values: _x4 1+0x60}
      - {series: 'knowsvc_reader_failures_total{job="knowsvc"}', values: _x4 0+0x60}
      - {series: 'knowsvc_requests_total{job="knowsvc",result="ok"}', values: _x4 0+130x60}
      - {series: 'knowsvc_requests_total{job="knowsvc",result="refused"}', values: _x4 0+10x60}
      - {series: 'knowsvc_requests_total{job="knowsvc",result="failed"}', values: _x4 0+0x30 1+0x29}
      - {series: 'knowsvc_pass_seconds_count{job="knowsvc",pass="meta"}', values: _x4 0+130x60}
      - {series: 'knowsvc_pass_failures_total{job="knowsvc",pass="meta"}', values: _x4 0+1x60}
      - {series: 'knowsvc_swaps_total{job="knowsvc",result="failed"}', values: _x4 0+0x60}
      - {series: 'knowsvc_uncertified{job="knowsvc",profile="default"}', values: _x4 0+0x60}
      - {series: 'knowsvc_verdicts_total{job="knowsvc",profile="default",action="answered",reason="none",task="recall"}', values: _x4 0+100x60}
      - {series: 'knowsvc_verdicts_total{job="knowsvc",profile="default",action="answered",reason="no_claim",task="chat"}', values: _x4 0+30x60}
      - {series: 'knowsvc_known_answers_total{job="knowsvc",profile="default",task="recall"}', values: _x4 0+40x60}
      - {series: 'knowsvc_confidence_count{job="knowsvc",profile="default"}', values: _x4 0+100x60}
      - {series: 'knowsvc_confidence_sum{job="knowsvc",profile="default"}', values: _x4 0+45x60}
      - {series: 'knowsvc_audit_rate{job="knowsvc",profile="default"}', values: _x4 0+0x60}
      - {series: 'knowsvc_live_trust{job="knowsvc",profile="default",answer="unknown"}', values: _x4 1+0x60}
      - {series: 'knowsvc_live_weighted{job="knowsvc",profile="default"}', values: _x4 0+0x60}
      - {series: 'knowsvc_queue_items{job="knowsvc",profile="default",kind="review"}', values: _x4 0+0x60}
      - {series: 'knowsvc_queue_oldest_seconds{job="knowsvc",profile="default",kind="review"}', values: _x4 0+0x60}
    promql_expr_test:
      - {eval_time: 5h, expr: 'count_over_time(ALERTS{alertstate="firing"}[5h])', exp_samples: []}
      - {eval_time: 5h, expr: count(knowsvc_ready), exp_samples: [{labels: "{}", value: 1}]}

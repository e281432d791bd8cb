# For `promtool test rules`. Each job is one case, and only those named "firing" may raise their alert.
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
            exp_annotations: {summary: The confidence is no longer true.}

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
            exp_annotations: {summary: Known answers are wrong more often than max_risk allows.}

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
            exp_annotations: {summary: The mean confidence has moved by over 0.1 from the day before.}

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
            exp_annotations: {summary: Someone has waited over an hour for a reviewer.}
      - eval_time: 15m
        alertname: KnowsvcSwapFailed
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations: {summary: "A release was refused, or did not load."}
      - {eval_time: 60m, alertname: KnowsvcSwapFailed}
      - eval_time: 10m
        alertname: KnowsvcDatabaseDown
        exp_alerts:
          - exp_labels: {job: firing, severity: critical}
            exp_annotations: {summary: No replica can use the database.}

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
            exp_annotations: {summary: The traffic is no longer like the rows that its calibration was fitted on.}

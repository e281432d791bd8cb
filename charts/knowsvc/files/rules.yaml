# docs/operations.md has a runbook entry for each alert. None fires for a demo, whose profile ends in `.demo`.
groups:
  - name: knowsvc
    rules:
      - alert: KnowsvcCalibrationDrift
        # The low end of the interval, since noise alone makes an ECE of 0.11 on 100 labels.
        expr: |
          sum by (job, profile) (knowsvc_live_ece{bound="low", profile!~".+[.]demo"}) > 0.05
          and sum by (job, profile) (knowsvc_live_effective_labels) >= 200
          and sum by (job, profile) (knowsvc_live_weighted) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The confidence is no longer true.
      - alert: KnowsvcRiskBoundBroken
        expr: |
          sum by (job, profile) (knowsvc_live_risk_excess{bound="low", profile!~".+[.]demo"}) > 0
          and sum by (job, profile) (knowsvc_live_risk_labels) >= 50
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Known answers are wrong more often than max_risk allows.
      - alert: KnowsvcConfidenceShift
        expr: |
          abs(
            sum by (job, profile) (increase(knowsvc_confidence_sum[1h]))
              / sum by (job, profile) (increase(knowsvc_confidence_count[1h]))
            - sum by (job, profile) (increase(knowsvc_confidence_sum[1d] offset 1h))
              / sum by (job, profile) (increase(knowsvc_confidence_count[1d] offset 1h))
          ) > 0.1
          and sum by (job, profile) (increase(knowsvc_confidence_count{profile!~".+[.]demo"}[1h])) >= 200
          and sum by (job, profile) (increase(knowsvc_confidence_count[1d] offset 1h)) >= 200
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The mean confidence has moved by over 0.1 from the day before.
      - alert: KnowsvcTrafficDrifted
        expr: max by (job, profile, task) (knowsvc_calibration_drift) > 0.25
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The traffic is no longer like the rows that its calibration was fitted on.
      - alert: KnowsvcQueueStuck
        expr: sum by (job, profile) (knowsvc_queue_oldest_seconds{kind!="audit", profile!~".+[.]demo"}) > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Someone has waited over an hour for a reviewer.
      - alert: KnowsvcSwapFailed
        expr: sum by (job) (increase(knowsvc_swaps_total{result="failed"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A release was refused, or did not load.
      - alert: KnowsvcDatabaseDown
        expr: sum by (job) (knowsvc_release_info) unless sum by (job) (knowsvc_queue_items)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica can use the database.

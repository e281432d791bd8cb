# docs/runbook.md has a section for each alert. None fires for a demo, whose profile ends in `.demo`.
# A number before a comment is a threshold, which the chart sets from the value of that name. In Compose, edit it here.
# The chart also narrows each matcher on `job` to its own release, so every selector has one.
# Comparisons chain: `a >= 10 > 0.1 * b` holds where `a` is both at least 10 and over a tenth of `b`.
groups:
  - name: knowsvc-serving
    rules:
      - alert: KnowsvcServerDown
        # It was up in the last day. In Kubernetes a pod that is gone has no `up` at all.
        expr: |
          max by (namespace, job) (
            max_over_time(up{job=~".*knowsvc.*"}[1d]) == 1 or max_over_time(knowsvc_release_info{job!=""}[1d])
          )
          unless max by (namespace, job) (up{job!=""} == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No replica can be reached.
          runbook_url: docs/runbook.md#knowsvcserverdown
      - alert: KnowsvcServerNotStarting
        # A first start may take long, since it downloads the model.
        expr: |
          (max by (namespace, job) (up{job=~".*knowsvc.*"}) or absent(up{job!=""}))
          unless max by (namespace, job) (max_over_time(up{job!=""}[1d]) == 1)
        for: 45m
        labels:
          severity: critical
        annotations:
          summary: No replica has been up for a day, or ever.
          runbook_url: docs/runbook.md#knowsvcservernotstarting
      - alert: KnowsvcNotReady
        expr: |
          max by (namespace, job) (knowsvc_ready{job!=""}) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The server is alive, but its engine cannot answer.
          runbook_url: docs/runbook.md#knowsvcnotready
      - alert: KnowsvcRequestsFailing
        expr: |
          sum by (namespace, job) (increase(knowsvc_requests_total{job!="", result="failed"}[15m]))
            / sum by (namespace, job) (increase(knowsvc_requests_total{job!=""}[15m]))
            > 0.05  # errorShare
          and sum by (namespace, job) (increase(knowsvc_requests_total{job!="", result="failed"}[15m])) >= 5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Many requests end in an error.
          runbook_url: docs/runbook.md#knowsvcrequestsfailing
      - alert: KnowsvcOverloaded
        expr: |
          sum by (namespace, job) (increase(knowsvc_over_limit_requests_total{job!="", limit="in_flight"}[15m]))
            / sum by (namespace, job) (increase(knowsvc_requests_total{job!=""}[15m]))
            > 0.05  # errorShare
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Many requests are turned away at the limit of requests in flight.
          runbook_url: docs/runbook.md#knowsvcoverloaded
      - alert: KnowsvcDatabaseDown
        expr: |
          sum by (namespace, job) (knowsvc_release_info{job!=""})
          unless sum by (namespace, job) (knowsvc_queue_items{job!=""})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica can use the database.
          runbook_url: docs/runbook.md#knowsvcdatabasedown
      - alert: KnowsvcQueueStuck
        expr: |
          sum by (namespace, job, profile) (knowsvc_queue_oldest_seconds{job!="", kind!="audit", profile!~".+[.]demo"})
            > 3600  # queueSeconds
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Someone has waited too long for a reviewer.
          runbook_url: docs/runbook.md#knowsvcqueuestuck
      - alert: KnowsvcSwapFailed
        expr: |
          sum by (namespace, job) (increase(knowsvc_swaps_total{job!="", result="failed"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A release was refused, or did not load.
          runbook_url: docs/runbook.md#knowsvcswapfailed
  - name: knowsvc-verdicts
    rules:
      - alert: KnowsvcRiskNotCertified
        # A profile's own `max_risk`, or one that requests send.
        expr: |
          max by (namespace, job, profile) (knowsvc_uncertified{job!=""}) == 1
          or sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", reason="risk_not_certified", profile!~".+[.]demo"}[30m])) >= 5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A max_risk has no certificate on this model, so no answer under it is known.
          runbook_url: docs/runbook.md#knowsvcrisknotcertified
      - alert: KnowsvcRepliesUnscored
        expr: |
          sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{
            job!="", reason!~"none|no_claim|tool_call|model_declined|risk_not_certified", profile!~".+[.]demo"
          }[30m])) >= 10
          > 0.1  # unscoredShare
            * sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!=""}[30m]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Many replies cannot be scored, and so are not known.
          runbook_url: docs/runbook.md#knowsvcrepliesunscored
      - alert: KnowsvcEverythingWithheld
        expr: |
          sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", action="abstained", profile!~".+[.]demo"}[30m])) >= 20
          > 0.95  # withheldShare
            * sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", task!="chat"}[30m]))
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Nearly every answer is withheld.
          runbook_url: docs/runbook.md#knowsvceverythingwithheld
      - alert: KnowsvcCoverageFell
        # The share that is known, against the day before's.
        expr: |
          sum by (namespace, job, profile) (increase(knowsvc_known_answers_total{job!=""}[1h]))
            / sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", task!="chat", profile!~".+[.]demo"}[1h]))
          < 0.5  # coverageKept
            * sum by (namespace, job, profile) (increase(knowsvc_known_answers_total{job!=""}[1d] offset 1h))
            / sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", task!="chat"}[1d] offset 1h))
          and sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!="", task!="chat"}[1h])) >= 50
          and sum by (namespace, job, profile) (increase(knowsvc_known_answers_total{job!=""}[1d] offset 1h)) >= 50
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Far fewer answers are known than on the day before.
          runbook_url: docs/runbook.md#knowsvccoveragefell
      - alert: KnowsvcPassesFailing
        expr: |
          sum by (namespace, job, pass) (increase(knowsvc_pass_failures_total{job!=""}[30m])) >= 10
          > 0.1  # unscoredShare
            * sum by (namespace, job, pass) (increase(knowsvc_pass_seconds_count{job!=""}[30m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A pass often fails, so verdicts are given without it, or not at all.
          runbook_url: docs/runbook.md#knowsvcpassesfailing
      - alert: KnowsvcReaderDown
        expr: |
          min by (namespace, job) (knowsvc_reader_up{job!=""}) == 0
          or sum by (namespace, job) (increase(knowsvc_reader_failures_total{job!=""}[30m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The reader is down, or often fails.
          runbook_url: docs/runbook.md#knowsvcreaderdown
      - alert: KnowsvcUpstreamChanged
        expr: |
          sum by (namespace, job) (increase(knowsvc_upstream_changes_total{job!=""}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: The upstream's system_fingerprint has changed.
          runbook_url: docs/runbook.md#knowsvcupstreamchanged
      - alert: KnowsvcConfidenceShift
        expr: |
          abs(
            sum by (namespace, job, profile) (increase(knowsvc_confidence_sum{job!=""}[1h]))
              / sum by (namespace, job, profile) (increase(knowsvc_confidence_count{job!=""}[1h]))
            - sum by (namespace, job, profile) (increase(knowsvc_confidence_sum{job!=""}[1d] offset 1h))
              / sum by (namespace, job, profile) (increase(knowsvc_confidence_count{job!=""}[1d] offset 1h))
          ) > 0.1  # confidenceShift
          and sum by (namespace, job, profile) (increase(knowsvc_confidence_count{job!="", profile!~".+[.]demo"}[1h])) >= 200
          and sum by (namespace, job, profile) (increase(knowsvc_confidence_count{job!=""}[1d] offset 1h)) >= 200
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The mean confidence has moved from the day before.
          runbook_url: docs/runbook.md#knowsvcconfidenceshift
      - alert: KnowsvcTrafficDrifted
        expr: |
          max by (namespace, job, profile, task) (knowsvc_calibration_drift{job!=""})
            > 0.25  # drift
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The traffic is no longer like the rows that its calibration was fitted on.
          runbook_url: docs/runbook.md#knowsvctrafficdrifted
  - name: knowsvc-audits
    rules:
      - alert: KnowsvcFlagUntrusted
        # The review page's own answer, for all tasks or for one.
        expr: |
          max by (namespace, job, profile) (
            knowsvc_live_trust{job!="", answer="no", profile!~".+[.]demo"}
            or knowsvc_live_task_untrusted{job!="", profile!~".+[.]demo"}
          ) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Audits show that the flag cannot be trusted.
          runbook_url: docs/runbook.md#knowsvcflaguntrusted
      - alert: KnowsvcRiskBoundBroken
        expr: |
          sum by (namespace, job, profile) (knowsvc_live_risk_excess{job!="", bound="low", profile!~".+[.]demo"}) > 0
          and sum by (namespace, job, profile) (knowsvc_live_risk_labels{job!=""}) >= 50
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Known answers are wrong more often than max_risk allows.
          runbook_url: docs/runbook.md#knowsvcriskboundbroken
      - alert: KnowsvcCalibrationDrift
        # The low end of the interval, since noise alone makes an ECE of 0.11 on 100 labels.
        expr: |
          sum by (namespace, job, profile) (knowsvc_live_ece{job!="", bound="low", profile!~".+[.]demo"})
            > 0.05  # calibrationError
          and sum by (namespace, job, profile) (knowsvc_live_effective_labels{job!=""}) >= 200
          and sum by (namespace, job, profile) (knowsvc_live_weighted{job!=""}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The confidence is no longer true.
          runbook_url: docs/runbook.md#knowsvccalibrationdrift
      - alert: KnowsvcFiguresUnknown
        # The ranges bridge a restart, which would otherwise begin the three days anew.
        expr: |
          max by (namespace, job, profile) (max_over_time(knowsvc_live_trust{job!="", answer="unknown", profile!~".+[.]demo"}[1h]))
          and max by (namespace, job, profile) (max_over_time(knowsvc_audit_rate{job!=""}[1h])) > 0
          and sum by (namespace, job, profile) (increase(knowsvc_verdicts_total{job!=""}[3d])) > 0
        for: 3d
        labels:
          severity: warning
        annotations:
          summary: Audits are on, but for three days nobody could say whether the flag can be trusted.
          runbook_url: docs/runbook.md#knowsvcfiguresunknown

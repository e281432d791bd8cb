# As alerts.yaml, for the alert that takes days, and so is evaluated less often.
rule_files: [../../charts/knowsvc/files/rules.yaml]
evaluation_interval: 30m
tests:
  - interval: 30m
    input_series:
      - {series: 'knowsvc_live_trust{job="firing",answer="unknown"}', values: 1+0x40 stale 1+0x110}
      - {series: 'knowsvc_audit_rate{job="firing"}', values: 0.02+0x150}
      - {series: 'knowsvc_verdicts_total{job="firing"}', values: 0+1x150}
      - {series: 'knowsvc_live_trust{job="no-audits",answer="unknown"}', values: 1+0x150}
      - {series: 'knowsvc_audit_rate{job="no-audits"}', values: 0+0x150}
      - {series: 'knowsvc_verdicts_total{job="no-audits"}', values: 0+1x150}
      - {series: 'knowsvc_live_trust{job="idle",answer="unknown"}', values: 1+0x150}
      - {series: 'knowsvc_audit_rate{job="idle"}', values: 0.02+0x150}
    alert_rule_test:
      - {eval_time: 2d, alertname: KnowsvcFiguresUnknown}
      - eval_time: 73h
        alertname: KnowsvcFiguresUnknown
        exp_alerts:
          - exp_labels: {job: firing, severity: warning}
            exp_annotations:
              summary: Audits are on, but for three days nobody could say whether the flag can be trusted.
              runbook_url: docs/runbook.md#knowsvcfiguresunknown

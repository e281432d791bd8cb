# Until the receiver below has an entry, alerts reach nobody, and show only at http://127.0.0.1:9093.
# Copy this file, uncomment one entry and fill it in. Then name the copy in .env, as ALERTMANAGER_CONFIG=./FILE.
route:
  receiver: people
  group_by: [alertname, namespace, job, profile]
  repeat_interval: 12h

receivers:
  - name: people
    # webhook_configs:
    #   - url: https://example.com/alerts

    # slack_configs:
    #   - api_url: https://hooks.slack.com/services/YOUR/WEBHOOK
    #     text: "{{ .CommonAnnotations.summary }} See {{ .CommonAnnotations.runbook_url }}"

    # pagerduty_configs:
    #   - routing_key: YOUR-KEY

    # email_configs:
    #   - to: on-call@example.com
    #     from: knowsvc@example.com
    #     smarthost: smtp.example.com:587
    #     auth_username: knowsvc@example.com
    #     auth_password: YOUR-PASSWORD

# One cause pages once.
inhibit_rules:
  - source_matchers: ['alertname=~"KnowsvcRiskNotCertified|KnowsvcRepliesUnscored"']
    target_matchers: ['alertname=~"KnowsvcEverythingWithheld|KnowsvcCoverageFell"']
    equal: [namespace, job, profile]
  - source_matchers: ['alertname="KnowsvcRiskBoundBroken"']
    target_matchers: ['alertname="KnowsvcFlagUntrusted"']
    equal: [namespace, job, profile]

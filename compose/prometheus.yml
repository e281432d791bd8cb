global:
  scrape_interval: 15s
  evaluation_interval: 30s
rule_files: [rules.yaml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
scrape_configs:
  - job_name: knowsvc
    static_configs:
      - targets: ["server:8000"]

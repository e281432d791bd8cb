# Build it from the project's Dockerfile, and push it to your registry.
image:
  repository: knowsvc
  tag: ""  # By default the chart's appVersion.
  pullSecrets: []

model: HuggingFaceTB/SmolLM2-360M-Instruct
engine: auto  # local, vllm or remote
upstream: ""  # For the remote engine. Set model to one that it serves, or to "" for its first.
vllmArguments: []

# Choose this: the share of answers whose text is stored for a person to check, such as 0.02.
# At 0 no answer is audited, so the live figures stay unknown, and the alerts on them cannot fire.
auditRate: 0
# Further settings, such as KNOWSVC_MODE: abstain.
env: {}
# The TOML text of your profiles and named keys, as in --set-file config=knowsvc.toml. Their secrets go in the Secret.
config: ""

# A Secret of yours, whose keys become environment variables: KNOWSVC_API_KEYS, KNOWSVC_REVIEWER_KEYS,
# KNOWSVC_ADMIN_KEYS, and where needed KNOWSVC_DATABASE_URL, KNOWSVC_WEBHOOK_SECRET and HF_TOKEN.
# With no key the server does not start, unless env has KNOWSVC_ALLOW_NO_KEYS: true.
existingSecret: knowsvc
# Set this where the Secret has KNOWSVC_DATABASE_URL. More than one replica needs it.
postgresql: false

replicas: 1
resources: {}  # For a GPU: {limits: {nvidia.com/gpu: 1}}
nodeSelector: {}
tolerations: []
# How long the model may take to download and load.
startupMinutes: 30
shutdownSeconds: 25

service:
  port: 8000

# KNOWSVC_HOME: the releases, and the SQLite file. More than one replica needs ReadWriteMany.
home:
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 50Gi
# A claim for downloaded models. Without one, each new pod downloads again.
modelCacheClaim: ""

# `knowsvc-train continuous`, beside the server. The Secret needs KNOWSVC_API_KEY, an admin key.
trainer:
  enabled: false
  # The adapter scope works on the server's own engine, so the trainer needs no GPU. meta loads a copy of the model.
  scope: adapter
  arguments: []  # Such as [--min-labels, "1000"].
  resources: {}

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap that Grafana's sidecar picks up by its label.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

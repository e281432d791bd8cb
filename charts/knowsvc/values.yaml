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
runtimeClassName: ""  # Such as nvidia.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  create: false
  name: ""  # An existing one, or the name to create.
  annotations: {}
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
  minAvailable: 0  # Above 0, it takes the place of maxUnavailable.
# The Deployment's. By default an old pod goes before a new one comes, since there may be no spare GPU.
strategy: {}
# How long the model may take to download and load. A rollout has ten minutes more for each pod.
startupMinutes: 30
shutdownSeconds: 25

service:
  type: ClusterIP
  port: 8000
  annotations: {}

# KNOWSVC_HOME: the releases, and the SQLite file. More than one replica needs ReadWriteMany.
home:
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 50Gi
# A claim for downloaded models. Without one, each new pod downloads again.
modelCacheClaim: ""

# `knowsvc-train continuous`, in a pod of its own on a server's node. The Secret needs KNOWSVC_API_KEY, an admin key.
trainer:
  enabled: false
  # check loads only the reader, and adapter works on the server's engine. meta and full load a copy of the model.
  scope: check
  arguments: []  # Such as [--min-labels, "1000"].
  resources: {}

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # For every alert, so that your Alertmanager can route it, as in {team: ml}.
  alertLabels: {}
  # Where your copy of docs/runbook.md can be read.
  runbookUrl: docs/runbook.md
  # docs/runbook.md says which alert reads which.
  thresholds:
    errorShare: 0.05
    unscoredShare: 0.1
    withheldShare: 0.95
    coverageKept: 0.5
    confidenceShift: 0.1
    drift: 0.25
    calibrationError: 0.05
    queueSeconds: 3600
  # By an alert's name: enabled, for and labels, as in {KnowsvcQueueStuck: {for: 1h, labels: {severity: critical}}}.
  alerts: {}
# A ConfigMap that Grafana's sidecar picks up by its label.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

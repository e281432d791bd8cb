{{- include "knowsvc.checks" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "knowsvc.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  progressDeadlineSeconds: {{ include "knowsvc.rolloutSeconds" . }}
  strategy:
    {{- if .Values.strategy }}
    {{- toYaml .Values.strategy | nindent 4 }}
    {{- else if eq .Values.home.accessMode "ReadWriteOnce" }}
    # A new pod could not have the old one's volume.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    {{- if or (gt (int .Values.replicas) 1) (keys (.Values.resources.limits | default dict) | join " " | contains "/") }}
    # There may be no spare GPU, so an old pod goes before a new one comes.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- end }}
    {{- end }}
  selector:
    matchLabels:
      {{- include "knowsvc.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "knowsvc.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ include "knowsvc.podAnnotations" . }}
    spec:
      {{- include "knowsvc.pod" . | nindent 6 }}
      affinity: {{ include "knowsvc.affinity" . }}
      topologySpreadConstraints: {{ toJson .Values.topologySpreadConstraints }}
      containers:
        - name: server
          {{- include "knowsvc.container" . | nindent 10 }}
          command: [knowsvc, serve, --host, 0.0.0.0, --port, "8000"
            {{- if and .Values.trainer.enabled (eq .Values.trainer.scope "adapter") }}, --adapters, all{{ end }}]
          {{- with .Values.vllmArguments }}
          args: {{ prepend . "--" | toJson }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          resources: {{ toJson .Values.resources }}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            failureThreshold: {{ mul .Values.startupMinutes 6 }}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            # A dead engine needs a restart. A remote one that is down does not get better from ours.
            httpGet: {path: {{ .Values.upstream | empty | ternary "/ready" "/health" }}, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Until the Service stops sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}

{{- if .Values.trainer.enabled }}
{{- $name := include "knowsvc.trainerName" . }}
{{- $besideServer := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "knowsvc.selector" . | fromYaml)) }}
# A pod is ready only while all its containers run. So the trainer has a pod of its own, whose faults stop no server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "knowsvc.trainerSelector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
spec:
  replicas: {{ min 1 .Values.replicas }}
  progressDeadlineSeconds: {{ include "knowsvc.rolloutSeconds" . }}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "knowsvc.trainerSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "knowsvc.trainerSelector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ include "knowsvc.podAnnotations" . }}
    spec:
      {{- include "knowsvc.pod" . | nindent 6 }}
      # On a server's node, where it can mount a volume that is ReadWriteOnce.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{{ toJson $besideServer }}]
      containers:
        - name: trainer
          {{- include "knowsvc.container" . | nindent 10 }}
          workingDir: /data
          command: [knowsvc-train, continuous, --url, "{{ $name }}:8000", --scope, {{ .Values.trainer.scope | quote }}]
          args: {{ toJson .Values.trainer.arguments }}
          resources: {{ toJson .Values.trainer.resources }}
---
# The trainer's way to the servers. It must stay with one, which holds what it has loaded there.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "knowsvc.trainerSelector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
spec:
  sessionAffinity: ClientIP
  selector:
    {{- include "knowsvc.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}

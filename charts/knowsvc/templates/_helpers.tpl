{{- define "knowsvc.name" -}}
{{- (contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name)) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "knowsvc.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Takes the root context, and further labels. */}}
{{- define "knowsvc.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "knowsvc.name" $root }}
labels:
  {{- include "knowsvc.selector" $root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- with index . 1 }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What the server's container and the trainer's share. */}}
{{- define "knowsvc.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
envFrom:
  - secretRef: {name: {{ .Values.existingSecret | quote }}}
env:
  {{- $own := dict "KNOWSVC_MODEL" .Values.model "KNOWSVC_ENGINE" .Values.engine "KNOWSVC_UPSTREAM" .Values.upstream }}
  {{- $own = merge $own (dict "KNOWSVC_LOG_FORMAT" "json" "KNOWSVC_SHUTDOWN_SECONDS" .Values.shutdownSeconds) }}
  {{- /* A variable that is set here would override the Secret's. */}}
  {{- with .Values.auditRate }}
  {{- $_ := set $own "KNOWSVC_AUDIT_RATE" . }}
  {{- end }}
  {{- if .Values.config }}
  {{- $_ := set $own "KNOWSVC_CONFIG" "/etc/knowsvc/knowsvc.toml" }}
  {{- end }}
  {{- range $name, $value := mergeOverwrite $own .Values.env }}
  - {name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
  {{- end }}
volumeMounts:
  - {name: home, mountPath: /data}
  - {name: models, mountPath: /models}
  - {name: shared-memory, mountPath: /dev/shm}
  {{- if .Values.config }}
  - {name: config, mountPath: /etc/knowsvc, readOnly: true}
  {{- end }}
{{- end }}

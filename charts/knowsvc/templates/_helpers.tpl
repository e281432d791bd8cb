{{- define "knowsvc.name" -}}
{{- (contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name)) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "knowsvc.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "knowsvc.trainerName" -}}
{{- include "knowsvc.name" . | trunc 55 | trimSuffix "-" }}-trainer
{{- end }}

{{- define "knowsvc.trainerSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-trainer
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
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What the server's pod and the trainer's share. */}}
{{- define "knowsvc.pod" -}}
# A Service named knowsvc would set KNOWSVC_PORT to its own address.
enableServiceLinks: false
automountServiceAccountToken: false
terminationGracePeriodSeconds: {{ add .Values.shutdownSeconds 20 }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets:
  {{- range .Values.image.pullSecrets }}
  - name: {{ . | quote }}
  {{- end }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with include "knowsvc.serviceAccountName" . }}
serviceAccountName: {{ . | quote }}
{{- end }}
{{- with .Values.runtimeClassName }}
runtimeClassName: {{ . | quote }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
volumes:
  - name: home
    persistentVolumeClaim:
      claimName: {{ .Values.home.existingClaim | default (include "knowsvc.name" .) }}
  - name: models
    {{- if .Values.modelCacheClaim }}
    persistentVolumeClaim:
      claimName: {{ .Values.modelCacheClaim }}
    {{- else }}
    emptyDir: {}
    {{- end }}
  - name: shared-memory
    emptyDir: {medium: Memory}
  {{- if .Values.config }}
  - name: config
    configMap: {name: {{ include "knowsvc.name" . }}-config}
  {{- end }}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* A server reads its file of profiles when it starts, so a new one must replace the pods. */}}
{{- define "knowsvc.podAnnotations" -}}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.config }}
{{- $_ := set $annotations "checksum/config" (sha256sum .) }}
{{- end }}
{{- toJson $annotations }}
{{- end }}

{{/* A volume that is ReadWriteOnce stays on the trainer's node, so a new server goes there. */}}
{{- define "knowsvc.affinity" -}}
{{- $affinity := deepCopy .Values.affinity }}
{{- if and .Values.trainer.enabled (eq .Values.home.accessMode "ReadWriteOnce") }}
{{- $trainer := dict "matchLabels" (include "knowsvc.trainerSelector" . | fromYaml) }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $trainer }}
{{- $field := "preferredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := append (dig "podAffinity" $field list $affinity) (dict "weight" 100 "podAffinityTerm" $term) }}
{{- $affinity = mergeOverwrite $affinity (dict "podAffinity" (dict $field $terms)) }}
{{- end }}
{{- toJson $affinity }}
{{- end }}

{{- define "knowsvc.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "knowsvc.name" .) "") }}
{{- end }}

{{/* The time to load the model, and ten minutes to place the pod and pull its image. */}}
{{- define "knowsvc.rolloutSeconds" -}}
{{- add .Values.startupMinutes 10 | mul 60 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "knowsvc.metadata" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  knowsvc.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "knowsvc.name" . }}-config
  labels:
    {{- include "knowsvc.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
data:
  knowsvc.toml: {{ toJson .Values.config }}
{{- end }}

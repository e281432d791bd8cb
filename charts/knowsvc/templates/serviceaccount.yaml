{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "knowsvc.serviceAccountName" . | quote }}
  labels:
    {{- include "knowsvc.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}

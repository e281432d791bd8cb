{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "knowsvc.metadata" (list . dict) | nindent 2 }}
spec:
  {{- with .Values.podDisruptionBudget.minAvailable }}
  minAvailable: {{ toJson . }}
  {{- else }}
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "knowsvc.selector" . | nindent 6 }}
{{- end }}

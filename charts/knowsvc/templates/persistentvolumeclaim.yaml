{{- if not .Values.home.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "knowsvc.metadata" (list . dict) | nindent 2 }}
  annotations:
    # Releases and labels outlive an uninstall.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.home.accessMode }}]
  {{- with .Values.home.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.home.size | quote }}}
{{- end }}

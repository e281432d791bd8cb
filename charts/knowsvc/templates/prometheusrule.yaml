{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- /* Another release has rules of its own, with its own thresholds. */}}
{{- $own := printf "namespace=%q, job=%q" .Release.Namespace (include "knowsvc.name" .) }}
{{- $text := regexReplaceAllLiteral `job(!=|=~)"[^"]*"` (.Files.Get "files/rules.yaml") $own }}
{{- range $name, $value := $options.thresholds }}
{{- $text = regexReplaceAllLiteral (printf `[0-9.]+  # %s\b` $name) $text (printf "%v  # %s" $value $name) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "knowsvc.metadata" (list . $options.labels) | nindent 2 }}
spec:
  groups:
    {{- range (fromYaml $text).groups }}
    {{- $rules := list }}
    {{- range .rules }}
    {{- $changes := get $options.alerts .alert | default dict }}
    {{- if dig "enabled" true $changes }}
    {{- $_ := set . "labels" (mergeOverwrite .labels $options.alertLabels (get $changes "labels" | default dict)) }}
    {{- $_ = set . "for" (get $changes "for" | default .for | default "0s") }}
    {{- $_ = set .annotations "runbook_url" (replace "docs/runbook.md" $options.runbookUrl .annotations.runbook_url) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    - name: {{ .name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}

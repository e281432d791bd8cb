{{/* Refuses values with which the server could not start. */}}
{{- define "knowsvc.checks" -}}
{{- if gt (int .Values.replicas) 1 }}
{{- if or (not .Values.postgresql) (ne .Values.home.accessMode "ReadWriteMany") }}
{{- fail "More than one replica needs postgresql: true and home.accessMode: ReadWriteMany" }}
{{- end }}
{{- end }}
{{- if and (eq .Values.engine "remote") (not .Values.upstream) }}
{{- fail "engine: remote needs upstream" }}
{{- end }}
{{- if and .Values.vllmArguments (ne .Values.engine "vllm") }}
{{- if or (ne .Values.engine "auto") .Values.upstream }}
{{- fail "vllmArguments needs engine: vllm" }}
{{- end }}
{{- end }}
{{- range .Values.vllmArguments }}
{{- if has . (list "--grpc" "--headless" "--omni") }}
{{- fail (printf "With %s, vLLM would serve with no verdicts and none of knowsvc's keys" .) }}
{{- end }}
{{- end }}
{{- if ne (toString (.Values.env.VLLM_USE_RUST_FRONTEND | default 0)) "0" }}
{{- fail "With VLLM_USE_RUST_FRONTEND, vLLM would serve with no verdicts and none of knowsvc's keys" }}
{{- end }}
{{- $isRemote := or (eq .Values.engine "remote") (and (eq .Values.engine "auto") .Values.upstream) }}
{{- if and .Values.trainer.enabled $isRemote }}
{{- fail "trainer.enabled needs the model in this pod, and an upstream server cannot be trained: set engine to vllm or local" }}
{{- end }}
{{- range keys .Values.prometheusRule.alerts }}
{{- if not (contains (printf "alert: %s\n" .) ($.Files.Get "files/rules.yaml")) }}
{{- fail (printf "prometheusRule.alerts: there is no alert %s" .) }}
{{- end }}
{{- end }}
{{- include "knowsvc.checkKeys" . }}
{{- end }}

{{/* Only an install or an upgrade can read the Secret, and only once it exists. */}}
{{- define "knowsvc.checkKeys" -}}
{{- with lookup "v1" "Secret" .Release.Namespace .Values.existingSecret }}
{{- $variables := dict }}
{{- range $name, $value := .data }}
{{- $_ := set $variables $name (b64dec $value) }}
{{- end }}
{{- range $name, $value := $.Values.env }}
{{- $_ := set $variables $name (toString $value) }}
{{- end }}
{{- $allowed := get $variables "KNOWSVC_ALLOW_NO_KEYS" | lower }}
{{- $starts := has $allowed (list "1" "on" "t" "true" "y" "yes") }}
{{- /* A file of your own may have named keys. */}}
{{- range list "KNOWSVC_API_KEYS" "KNOWSVC_REVIEWER_KEYS" "KNOWSVC_ADMIN_KEYS" "KNOWSVC_CONFIG" }}
{{- if get $variables . | replace "," "" | trim }}
{{- $starts = true }}
{{- end }}
{{- end }}
{{- if regexMatch "(?m)^[^#\n]*secret_env" $.Values.config }}
{{- $starts = true }}
{{- end }}
{{- if not $starts }}
{{- fail (printf "The Secret %s has no key: add KNOWSVC_API_KEYS, or set env.KNOWSVC_ALLOW_NO_KEYS=true" .metadata.name) }}
{{- end }}
{{- if $.Values.trainer.enabled }}
{{- $key := get $variables "KNOWSVC_API_KEY" | trim }}
{{- $admins := get $variables "KNOWSVC_ADMIN_KEYS" | nospace | splitList "," }}
{{- $mayBeNamed := or $.Values.config (get $variables "KNOWSVC_CONFIG") }}
{{- if not (and $key (or $mayBeNamed (has (nospace $key) $admins))) }}
{{- fail (printf "trainer.enabled needs KNOWSVC_API_KEY in the Secret %s, set to one of KNOWSVC_ADMIN_KEYS" .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- include "knowsvc.checks" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "knowsvc.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A new pod could not have the old one's volume, or its GPU.
    type: {{ eq .Values.home.accessMode "ReadWriteOnce" | ternary "Recreate" "RollingUpdate" }}
  selector:
    matchLabels:
      {{- include "knowsvc.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "knowsvc.selector" . | nindent 8 }}
      {{- with .Values.config }}
      # A server reads the file when it starts, so a new one must replace the pods.
      annotations:
        checksum/config: {{ sha256sum . | quote }}
      {{- end }}
    spec:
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
      containers:
        - name: server
          {{- include "knowsvc.container" . | nindent 10 }}
          command: [knowsvc, serve, --host, 0.0.0.0, --port, "8000"
            {{- if and .Values.trainer.enabled (eq .Values.trainer.scope "adapter") }}, --adapters, all{{ end }}]
          {{- with .Values.vllmArguments }}
          args: {{ prepend . "--" | toJson }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          resources: {{ toJson .Values.resources }}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            failureThreshold: {{ mul .Values.startupMinutes 6 }}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            # A dead engine needs a restart. A remote one that is down does not get better from ours.
            httpGet: {path: {{ .Values.upstream | empty | ternary "/ready" "/health" }}, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Until the Service stops sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
        {{- if .Values.trainer.enabled }}
        - name: trainer
          {{- include "knowsvc.container" . | nindent 10 }}
          workingDir: /data
          command: [knowsvc-train, continuous, --url, "127.0.0.1:8000", --scope, {{ .Values.trainer.scope | quote }}]
          args: {{ toJson .Values.trainer.arguments }}
          resources: {{ toJson .Values.trainer.resources }}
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

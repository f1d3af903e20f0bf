{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "muster.metadata" (list . "" .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels:
      muster: store
      {{- if not .Values.podMonitor.allStores }}
      {{- include "muster.selector" . | nindent 6 }}
      {{- end }}
  podMetricsEndpoints:
    - port: muster-admin
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        {{- if .Values.podMonitor.allStores }}
        # Of an indexed Job's sidecars, only the first is used.
        - sourceLabels: [__meta_kubernetes_pod_annotation_batch_kubernetes_io_job_completion_index]
          regex: "0?"
          action: keep
        {{- end }}
        # The alert rules expect this name.
        - {targetLabel: job, replacement: muster}
{{- end }}

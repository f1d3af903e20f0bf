{{- include "muster.check" . -}}
{{- if not (.Values.cluster).enabled -}}
apiVersion: apps/v1
kind: Deployment
{{ include "muster.metadata" (list . "" dict) }}
spec:
  # Two servers behind one name would split a job's ranks between them.
  replicas: 1
  {{- if or (include "muster.hasData" .) .Values.history.persistence.enabled }}
  # Only one server can have the volume, so the new pod waits until the old one has drained.
  strategy:
    type: Recreate
  {{- else }}
  # The old pod leaves the Service before the new one starts, and then drains while the new one takes new jobs.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
  template:
    {{- include "muster.pod" . | nindent 4 }}
{{- end }}

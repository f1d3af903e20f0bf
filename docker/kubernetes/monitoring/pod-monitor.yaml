# Made from docker/helm/muster by scripts/render-kustomize. Change the chart, or patch this.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  selector:
    matchLabels:
      muster: store
  podMetricsEndpoints:
    - port: muster-admin
      interval: 15s
      relabelings:
        # Of an indexed Job's sidecars, only the first is used.
        - sourceLabels: [__meta_kubernetes_pod_annotation_batch_kubernetes_io_job_completion_index]
          regex: "0?"
          action: keep
        # The alert rules expect this name.
        - {targetLabel: job, replacement: muster}

# Add this job to the configuration of a Prometheus that runs in the cluster.
scrape_configs:
  - job_name: muster
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: muster=store}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: muster-admin
        action: keep
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Running
        action: keep
      # Of an indexed Job's sidecars, only the first is used.
      - source_labels: [__meta_kubernetes_pod_annotation_batch_kubernetes_io_job_completion_index]
        regex: "0?"
        action: keep
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}

# The store's protocol has no authentication, so only the job's own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: train-kubeflow
spec:
  podSelector:
    matchLabels: {training.kubeflow.org/job-name: train-kubeflow}
  policyTypes: [Ingress]
  ingress:
    # Every port, because gloo and NCCL choose their own.
    - from:
        - podSelector:
            matchLabels: {training.kubeflow.org/job-name: train-kubeflow}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {port: 29580}

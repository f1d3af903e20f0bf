# The store's protocol has no authentication, so only the job's own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: train
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: train}
  policyTypes: [Ingress]
  ingress:
    # Every port, because gloo and NCCL choose their own.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: train}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {port: 29580}

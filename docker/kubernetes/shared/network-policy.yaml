# Made from docker/helm/muster by scripts/render-kustomize. Change the chart, or patch this.
# The store's protocol has no authentication, so only the pods below may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: muster
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              muster: client
      ports:
        - {port: 29500}
        - {port: 29580}
        - {port: 30000, endPort: 30999}
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - {port: 29580}

# Made from docker/helm/muster by scripts/render-kustomize. Change the chart, or patch this.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: muster-data
  labels:
    app.kubernetes.io/name: muster
  annotations:
    # An uninstall leaves the history.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "5Gi"

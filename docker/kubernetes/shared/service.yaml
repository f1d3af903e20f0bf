# Made from docker/helm/muster by scripts/render-kustomize. Change the chart, or patch this.
# Headless, because a Service cannot forward a range of ports. Muster also sees each worker's own address this way.
apiVersion: v1
kind: Service
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: muster
  ports:
    - {name: store, port: 29500}
    - {name: admin, port: 29580}

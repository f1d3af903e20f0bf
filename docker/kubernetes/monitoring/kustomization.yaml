# Scraping by the Prometheus Operator. For a plain Prometheus, use scrape-config.yml instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml

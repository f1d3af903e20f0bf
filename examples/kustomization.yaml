# Lets the jobs in docker/kubernetes mount these scripts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: muster-examples
    files: [ddp.py, lease.py]

# A job of two pods whose store is a sidecar of pod 0. Needs Kubernetes 1.29 or later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
  - service.yaml
  - network-policy.yaml
  - ../../../examples
# Set newName to where your cluster pulls from.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}
  - {name: trainer, newName: pytorch/pytorch, newTag: 2.9.1-cuda12.8-cudnn9-runtime}

# A job of two pods on a port leased from the store in ../shared.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
  - ../../../examples
# Set newName to where your cluster pulls from.
images:
  - {name: trainer, newName: pytorch/pytorch, newTag: 2.9.1-cuda12.8-cudnn9-runtime}

# An indexed Job under `muster run`, with no server. An init container copies Muster into its pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
  - service.yaml
  - ../../../examples
# Set newName to where your cluster pulls from.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}
  - {name: trainer, newName: pytorch/pytorch, newTag: 2.9.1-cuda12.8-cudnn9-runtime}

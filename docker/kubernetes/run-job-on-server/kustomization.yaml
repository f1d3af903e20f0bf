# The Job of ../run-job, with its keys and history on the shared server, which must be named muster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../run-job
patches:
  - target: {kind: Job}
    path: server.yaml
# Set newName to where your cluster pulls from, here and in ../run-job. The server must have the same tag.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}

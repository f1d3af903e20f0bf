# A TrainJob of Kubeflow Trainer 2 under `muster run`, with no server. An init container copies Muster in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The Trainer refuses a TrainJob whose runtime it does not have yet.
sortOptions: {order: fifo}
resources:
  - ../../../examples
  - runtime.yaml
  - train-job.yaml
# Set newName to where your cluster pulls from.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}
  - {name: trainer, newName: pytorch/pytorch, newTag: 2.9.1-cuda12.8-cudnn9-runtime}
configurations:
  - references.yaml

# A PyTorchJob of Kubeflow's Training Operator, whose store is a sidecar of the master. Needs the operator 1.8 or 1.9.
# In a namespace that enforces the restricted profile, see operator/patch.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pytorch-job.yaml
  - network-policy.yaml
  - ../../../examples
# Set newName to where your cluster pulls from.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}
  - {name: trainer, newName: pytorch/pytorch, newTag: 2.9.1-cuda12.8-cudnn9-runtime}
configurations:
  - references.yaml

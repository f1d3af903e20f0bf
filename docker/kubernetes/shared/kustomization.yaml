# One store for many jobs, under `muster run` or on leased ports. First make its token:
#   kubectl create secret generic muster-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - data-claim.yaml
  - service.yaml
  - network-policy.yaml
# Set newName to where your cluster pulls from.
images:
  - {name: muster, newName: muster, newTag: 0.1.0}

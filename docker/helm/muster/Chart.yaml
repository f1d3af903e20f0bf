apiVersion: v2
name: muster
description: A shared rendezvous store for unmodified PyTorch jobs
type: application
version: 0.1.0
appVersion: 0.1.0
# For ranges of ports in a NetworkPolicy.
kubeVersion: ">=1.25.0-0"
annotations:
  licenses: Apache-2.0

- op: add
  path: /spec/template/spec/containers/0/env/-
  value: {name: MUSTER_SERVER, value: "muster:29580"}
# The server's NetworkPolicy admits this label.
- op: add
  path: /spec/template/metadata
  value:
    labels: {muster: client}
# An upgrade of the server leaves a short gap, which should not cost the job a restart.
- op: add
  path: /spec/template/spec/initContainers/-
  value:
    name: await-muster
    image: muster
    args: [wait, "--server=muster:29580", --timeout=10m]
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

# Holds a worker back until its master's name resolves. The operator fills in the fields in braces.
- name: init-pytorch
  image: "{{.InitContainerImage}}"
  command: [sh, -c, "tries=1; until nslookup {{.MasterAddr}}; do [ $((tries += 1)) -le {{.MaxTries}} ] || exit 1; sleep 2; done"]
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {cpu: 100m, memory: 32Mi}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}

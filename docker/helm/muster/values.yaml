# The name of the Service, and the start of the other objects' names. Default: the release's name, with "muster" in it.
fullnameOverride: ""

# No image is published. Build docker/Dockerfile, and push it to where your cluster pulls from.
image:
  repository: muster
  # Default: the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# The server's --allow: who may read the status page and run jobs. Pods have no fixed addresses, so this names every
# private range, and networkPolicy chooses among them. With an empty list they need a token or a certificate instead.
allow: [private]

# A volume for the jobs of `muster run` and the history, so that those jobs only pause while the pod is replaced.
# Only one server can have it, so a new pod starts after the old one has drained. A cluster has volumes of its own.
data:
  enabled: true
  existingClaim: ""
  storageClass: ""
  # Enough for a memory limit of 8Gi.
  size: 5Gi

# Replicates the jobs of `muster run`, so that they outlive a server. See docs/server/cluster.md.
# A cluster takes no other jobs, so leases, drainSeconds and adoptWorkers do not apply to it.
cluster:
  enabled: false
  # 3 or 5. This and the volumes cannot change after the install.
  members: 3
  # Of each member's volume.
  storageClass: ""
  size: 10Gi
  # No two members run on nodes with the same value of this label. Empty lets them share a node.
  spreadOver: kubernetes.io/hostname

# For the admin port, which carries the jobs of `muster run`, and between members. Port 29500 and leases stay plain.
tls:
  # A kubernetes.io/tls Secret of yours. A cluster also needs its key "ca.crt", by which members know each other.
  existingSecret: ""
  # Who may run jobs. A Secret whose "ca.crt" signs the nodes' certificates,
  clientCaSecret: ""
  # and one whose "token" each muster run holds. Set either or both.
  linkTokenSecret: ""

# Ports for jobs that do not use `muster run`.
leases:
  enabled: true
  firstPort: 30000
  lastPort: 30999
  idle: 15m

# How long a pod that is being replaced goes on serving the jobs that would end with it: those on leases and on port
# 29500, and without data.enabled all. Raise it to the length of the longest.
drainSeconds: 3600
adoptWorkers: true
logFormat: json
# Further flags of the server, such as --stall-after=2m.
extraArgs: []
# Such as {name: JDK_JAVA_OPTIONS, value: -Xmx3g}.
extraEnv: []

# Lets other hosts read, lease and reset. With neither value, one is made at the install and kept through upgrades.
# Tools that render without a cluster, such as `helm template` and Argo CD, would make a new one each time.
token:
  # A Secret of yours, with the key "token".
  existingSecret: ""
  value: ""

# A file of ended runs, for a server without data.enabled. Without persistence it outlives the container, but not the pod.
# With both data.enabled and persistence, the file's runs are added to the data, and the file stays as a copy.
history:
  enabled: true
  # Only one server can have the file, so a new pod then starts after the old one has drained, and new jobs fail meanwhile.
  persistence:
    enabled: false
    existingClaim: ""
    storageClass: ""
    size: 1Gi

# The store's protocol has no authentication, and whoever reaches it can run code on the workers.
networkPolicy:
  enabled: true
  # Who may run jobs. A list of NetworkPolicy peers; an empty one admits nobody.
  clients:
    - podSelector:
        matchLabels: {muster: client}
  # Who may scrape. The admin port also carries the jobs of `muster run`, so if they are in `allow`, and tls asks for no
  # credential, these too can run code on the workers.
  monitoring:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# These two need the Prometheus Operator, which may choose them by a label.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # Scrapes every store in the namespace, sidecars too.
  allStores: false
# The rules cover every Muster that a Prometheus scrapes, so enable them in one release.
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# One job gets a twentieth: 33 gloo groups of 512 ranks, or one of 2,304. See "Sizing" in docs/server/limits.md.
resources:
  # Kubernetes requests as much memory as the limit.
  requests: {cpu: "1"}
  limits: {memory: 2Gi}

# These meet the restricted profile. On OpenShift, set the ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podLabels: {}
podAnnotations:
  cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

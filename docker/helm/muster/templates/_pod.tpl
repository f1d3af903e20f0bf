{{/* The pod of the Deployment, or of the cluster's StatefulSet. */}}
{{- define "muster.pod" -}}
{{- $cluster := (.Values.cluster).enabled -}}
{{- $tls := .Values.tls | default dict -}}
{{- $history := .Values.history -}}
{{- $data := include "muster.hasData" . -}}
{{- $historyFile := or $history.persistence.enabled (and $history.enabled (not $cluster) (not $data)) -}}
{{- $security := .Values.podSecurityContext -}}
{{- $affinity := .Values.affinity -}}
{{- if or $cluster $data -}}
{{- /* Otherwise each mount would open the private data folder to the group. */ -}}
{{- $security = mergeOverwrite (dict "fsGroupChangePolicy" "OnRootMismatch") ($security | default dict) -}}
{{- end -}}
{{- if $cluster -}}
{{- $affinity = include "muster.memberAffinity" . | fromYaml -}}
{{- end -}}
metadata:
  labels:
    {{- include "muster.selector" . | nindent 4 }}
    muster: store
    {{- with include "muster.strings" .Values.podLabels }}{{ . | nindent 4 }}{{ end }}
  annotations:
    {{- with include "muster.strings" .Values.podAnnotations }}{{ . | nindent 4 }}{{ end }}
    {{- with .Values.token.value }}
    # The token is read at the start, so a new one needs a new pod.
    checksum/token: {{ sha256sum . | quote }}
    {{- end }}
spec:
  {{- if not $cluster }}
  # A little longer than --drain.
  terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
  {{- end }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    {{- toYaml $security | nindent 4 }}
  {{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" }}
  {{- with index $.Values $field }}
  {{ $field }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with $affinity }}
  affinity:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with include "muster.strings" .Values.nodeSelector }}
  nodeSelector:
    {{- . | nindent 4 }}
  {{- end }}
  containers:
    - name: muster
      {{- with .Values.image }}
      {{- $tag := .tag | default $.Chart.AppVersion | toString }}
      image: {{ print .repository (ternary (print ":" $tag) (print "@" .digest) (empty .digest)) | quote }}
      {{- with .pullPolicy }}
      imagePullPolicy: {{ . }}
      {{- end }}
      {{- end }}
      args:
        {{- if $cluster }}
        # A plain store is one member's own, so the Service would split a job's ranks.
        - --port=off
        # The folder must hold nothing else, and a volume's root may have lost+found.
        - --data-dir=/var/lib/muster/data
        - {{ include "muster.peersFlag" . }}
        {{- else }}
        {{- if $data }}
        - --data-dir=/var/lib/muster-data/data
        {{- end }}
        {{- if .Values.leases.enabled }}
        - --lease-ports={{ int .Values.leases.firstPort }}-{{ int .Values.leases.lastPort }}
        - --lease-idle={{ .Values.leases.idle }}
        {{- end }}
        {{- $drain := int .Values.drainSeconds }}
        - --drain={{ if mod $drain 3600 }}{{ $drain }}s{{ else }}{{ div $drain 3600 }}h{{ end }}
        {{- if .Values.adoptWorkers }}
        - --adopt-workers
        {{- end }}
        {{- end }}
        {{- with include "muster.allowFlag" . }}
        - {{ quote . }}
        {{- end }}
        - --admin-token-file=/run/secrets/muster/token
        - --log-format={{ .Values.logFormat }}
        {{- if $historyFile }}
        - --history-file=/var/lib/muster/history.jsonl
        {{- end }}
        {{- if $tls.existingSecret }}
        - --tls-cert=/run/secrets/muster-tls/tls.crt
        - --tls-key=/run/secrets/muster-tls/tls.key
        {{- if $cluster }}
        - --tls-ca=/run/secrets/muster-tls/ca.crt
        {{- end }}
        {{- end }}
        {{- if $tls.clientCaSecret }}
        - --tls-client-ca=/run/secrets/muster-client-ca/ca.crt
        {{- end }}
        {{- if $tls.linkTokenSecret }}
        - --link-token-file=/run/secrets/muster-link/token
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      {{- with .Values.extraEnv }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        {{- if $cluster }}
        - {name: muster-peer, containerPort: 29590}
        {{- else }}
        - {name: muster-store, containerPort: 29500}
        {{- end }}
        - {name: muster-admin, containerPort: 29580}
      startupProbe:
        {{- /* A member is unready for as long as it waits for the others, and a restart would not help. */}}
        httpGet: {path: {{ if $cluster }}/livez{{ else }}/readyz{{ end }}, port: muster-admin}
        periodSeconds: 1
        failureThreshold: 120
      readinessProbe:
        httpGet: {path: /readyz, port: muster-admin}
        timeoutSeconds: 5
      {{- if not $cluster }}
      # Patient, because a restart ends the jobs that do not use `muster run`.
      {{- end }}
      livenessProbe:
        httpGet: {path: /livez, port: muster-admin}
        timeoutSeconds: 10
        failureThreshold: 12
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      volumeMounts:
        - {name: token, mountPath: /run/secrets/muster, readOnly: true}
        {{- if $cluster }}
        - {name: data, mountPath: /var/lib/muster}
        {{- else if $historyFile }}
        - {name: history, mountPath: /var/lib/muster}
        {{- end }}
        {{- if $data }}
        - {name: data, mountPath: /var/lib/muster-data}
        {{- end }}
        {{- if $tls.existingSecret }}
        - {name: tls, mountPath: /run/secrets/muster-tls, readOnly: true}
        {{- end }}
        {{- if $tls.clientCaSecret }}
        - {name: client-ca, mountPath: /run/secrets/muster-client-ca, readOnly: true}
        {{- end }}
        {{- if $tls.linkTokenSecret }}
        - {name: link-token, mountPath: /run/secrets/muster-link, readOnly: true}
        {{- end }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
  volumes:
    - name: token
      secret:
        secretName: {{ include "muster.tokenSecret" . | quote }}
    {{- if $history.persistence.enabled }}
    - name: history
      persistentVolumeClaim:
        claimName: {{ $history.persistence.existingClaim | default (print (include "muster.name" .) "-history") | quote }}
    {{- else if $historyFile }}
    - name: history
      emptyDir: {sizeLimit: 256Mi}
    {{- end }}
    {{- if $data }}
    - name: data
      persistentVolumeClaim:
        claimName: {{ .Values.data.existingClaim | default (print (include "muster.name" .) "-data") | quote }}
    {{- end }}
    {{- with $tls.existingSecret }}
    {{- include "muster.secretVolume" (list "tls" . "tls.crt" "tls.key" (and $cluster "ca.crt")) | nindent 4 }}
    {{- end }}
    {{- with $tls.clientCaSecret }}
    {{- include "muster.secretVolume" (list "client-ca" . "ca.crt") | nindent 4 }}
    {{- end }}
    {{- with $tls.linkTokenSecret }}
    {{- include "muster.secretVolume" (list "link-token" . "token") | nindent 4 }}
    {{- end }}
{{- end -}}

{{/* Takes a name, a Secret and its keys. Only those are mounted, as a CA's Secret may hold its private key too. */}}
{{- define "muster.secretVolume" -}}
- name: {{ index . 0 }}
  secret:
    secretName: {{ index . 1 | quote }}
    items:
      {{- range slice . 2 | compact }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end -}}

{{/* The user's affinity, and a rule that keeps the members apart. */}}
{{- define "muster.memberAffinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- with .Values.cluster.spreadOver -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $rule := dict "topologyKey" . "labelSelector" (dict "matchLabels" (include "muster.selector" $ | fromYaml)) -}}
{{- $anti := $affinity.podAntiAffinity | default dict -}}
{{- $_ := set $affinity "podAntiAffinity" (set $anti $required (append (get $anti $required | default list) $rule)) -}}
{{- end -}}
{{- toYaml $affinity -}}
{{- end -}}

{{- include "muster.check" . -}}
{{- $history := .Values.history -}}
{{- $persistent := $history.persistence.enabled -}}
apiVersion: apps/v1
kind: Deployment
{{ include "muster.metadata" (list . "" dict) }}
spec:
  # Two servers behind one name would split a job's ranks between them.
  replicas: 1
  {{- if $persistent }}
  # Only one server can have the history file, so the new pod waits until the old one has drained.
  strategy:
    type: Recreate
  {{- else }}
  # The old pod leaves the Service before the new one starts, and then drains while the new one takes new jobs.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "muster.selector" . | nindent 8 }}
        muster: store
        {{- with include "muster.strings" .Values.podLabels }}{{ . | nindent 8 }}{{ end }}
      annotations:
        {{- with include "muster.strings" .Values.podAnnotations }}{{ . | nindent 8 }}{{ end }}
        {{- with .Values.token.value }}
        # The token is read at the start, so a new one needs a new pod.
        checksum/token: {{ sha256sum . | quote }}
        {{- end }}
    spec:
      # A little longer than --drain.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with include "muster.strings" .Values.nodeSelector }}
      nodeSelector:
        {{- . | nindent 8 }}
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
            {{- if .Values.leases.enabled }}
            - --lease-ports={{ int .Values.leases.firstPort }}-{{ int .Values.leases.lastPort }}
            - --lease-idle={{ .Values.leases.idle }}
            {{- end }}
            {{- $drain := int .Values.drainSeconds }}
            - --drain={{ if mod $drain 3600 }}{{ $drain }}s{{ else }}{{ div $drain 3600 }}h{{ end }}
            {{- if .Values.adoptWorkers }}
            - --adopt-workers
            {{- end }}
            - --admin-token-file=/run/secrets/muster/token
            - --log-format={{ .Values.logFormat }}
            {{- if $history.enabled }}
            - --history-file=/var/lib/muster/history.jsonl
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: muster-store, containerPort: 29500}
            - {name: muster-admin, containerPort: 29580}
          startupProbe:
            httpGet: {path: /readyz, port: muster-admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: muster-admin}
            timeoutSeconds: 5
          # Patient, because a restart of the store ends its jobs.
          livenessProbe:
            httpGet: {path: /livez, port: muster-admin}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: token, mountPath: /run/secrets/muster, readOnly: true}
            {{- if $history.enabled }}
            - {name: history, mountPath: /var/lib/muster}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: token
          secret:
            secretName: {{ include "muster.tokenSecret" . | quote }}
        {{- if $persistent }}
        - name: history
          persistentVolumeClaim:
            claimName: {{ $history.persistence.existingClaim | default (print (include "muster.name" .) "-history") | quote }}
        {{- else if $history.enabled }}
        - name: history
          emptyDir: {sizeLimit: 256Mi}
        {{- end }}

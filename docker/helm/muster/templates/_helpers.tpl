{{/* Short enough for the longest suffix, -dashboard. */}}
{{- define "muster.name" -}}
{{- $usual := ternary .Release.Name (printf "%s-muster" .Release.Name) (contains "muster" .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* One label that differs between releases, as in the kustomize folder: a Deployment's selector cannot change. */}}
{{- define "muster.selector" -}}
app.kubernetes.io/name: {{ include "muster.name" . }}
{{- end -}}

{{/* Takes the context, a suffix for the name, and further labels. */}}
{{- define "muster.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ include "muster.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "muster.selector" $root | nindent 4 }}
    {{- with include "muster.strings" (index . 2) }}{{ . | nindent 4 }}{{ end }}
{{- end -}}

{{/* Labels must be strings, and Helm would print a large number with an exponent. */}}
{{- define "muster.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $strings $key (ternary (int64 $value) $value (kindIs "float64" $value) | toString) }}{{ end -}}
{{- end -}}
{{- with $strings }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{- define "muster.tokenSecret" -}}
{{- .Values.token.existingSecret | default (printf "%s-token" (include "muster.name" .)) -}}
{{- end -}}

{{/* "true" for a single server with a data folder. */}}
{{- define "muster.hasData" -}}
{{- if and (.Values.data).enabled (not (.Values.cluster).enabled) }}true{{ end -}}
{{- end -}}

{{/* Nothing if the user has set the flag another way. After `helm upgrade --reuse-values`, allow may be absent. */}}
{{- define "muster.allowFlag" -}}
{{- $isSet := false -}}
{{- range .Values.extraArgs }}{{ $isSet = or $isSet (regexMatch "^--allow(=|$)" .) }}{{ end -}}
{{- range .Values.extraEnv }}{{ $isSet = or $isSet (eq .name "MUSTER_ALLOW") }}{{ end -}}
{{- $allow := ternary .Values.allow (list "private") (hasKey .Values "allow") -}}
{{- if and $allow (not $isSet) }}--allow={{ join "," $allow | nospace }}{{ end -}}
{{- end -}}

{{/* Takes the context, a suffix for the name, and values with a size and a storageClass. */}}
{{- define "muster.claim" -}}
{{- $volume := index . 2 -}}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "muster.metadata" (list (index . 0) (index . 1) dict) }}
  annotations:
    # An uninstall leaves the history.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $volume.size }}
{{- end -}}

{{/* Agents are sent to the leader by these names, so they must resolve in other namespaces too. */}}
{{- define "muster.peersFlag" -}}
{{- $name := include "muster.name" . -}}
--peers=
{{- range $index := until (int .Values.cluster.members) -}}
{{ if $index }},{{ end }}{{ $name }}-{{ $index }}.{{ $name }}-peers.{{ $.Release.Namespace }}.svc:29590
{{- end -}}
{{- end -}}

{{/* What the schema cannot say. After `helm upgrade --reuse-values`, cluster, data and tls may be absent. */}}
{{- define "muster.check" -}}
{{- $first := int .Values.leases.firstPort -}}
{{- $last := int .Values.leases.lastPort -}}
{{- if and .Values.leases.enabled (gt $first $last) -}}
{{- fail "leases.firstPort must not be above leases.lastPort" -}}
{{- end -}}
{{- range list 29500 29580 -}}
{{- if and $.Values.leases.enabled (le $first .) (ge $last .) -}}
{{- fail (printf "leases.firstPort to leases.lastPort must not include the server's own port %d" .) -}}
{{- end -}}
{{- end -}}
{{- if and .Values.token.existingSecret .Values.token.value -}}
{{- fail "set token.existingSecret or token.value, not both" -}}
{{- end -}}
{{- if kindIs "float64" .Values.image.tag -}}
{{- fail "image.tag must be in quotes, as YAML reads 1.0 and 1 alike" -}}
{{- end -}}
{{- range list "app.kubernetes.io/name" "muster" -}}
{{- if hasKey ($.Values.podLabels | default dict) . -}}
{{- fail (printf "podLabels cannot have %s, by which the pod is selected" .) -}}
{{- end -}}
{{- end -}}
{{- range .Values.extraEnv -}}
{{- if has .name (list "MUSTER_PORT" "MUSTER_ADMIN_PORT" "MUSTER_LEASE_PORTS" "MUSTER_DRAIN") -}}
{{- fail (printf "extraEnv cannot have %s, on which other objects depend. See leases and drainSeconds." .name) -}}
{{- end -}}
{{- end -}}
{{- if and .Values.history.persistence.enabled (not .Values.history.enabled) -}}
{{- fail "history.persistence.enabled needs history.enabled" -}}
{{- end -}}
{{- if and .Values.history.persistence.existingClaim (not .Values.history.persistence.enabled) -}}
{{- fail "history.persistence.existingClaim needs history.persistence.enabled" -}}
{{- end -}}
{{- range .Values.extraArgs -}}
{{- if regexMatch "^--(port|admin-port|lease-ports|drain)(=|$)" . -}}
{{- fail (printf "extraArgs cannot have %s, on which other objects depend. See leases and drainSeconds." .) -}}
{{- end -}}
{{- end -}}
{{- $tls := .Values.tls | default dict -}}
{{- range list "clientCaSecret" "linkTokenSecret" -}}
{{- if and (get $tls .) (not $tls.existingSecret) -}}
{{- fail (printf "tls.%s needs tls.existingSecret" .) -}}
{{- end -}}
{{- end -}}
{{- include "muster.refuse" (list . "the chart sets up a cluster by cluster.enabled" "peers" "peer-port") -}}
{{- if include "muster.hasData" . -}}
{{- include "muster.refuse" (list . "data.enabled sets it" "data-dir") -}}
{{- end -}}
{{- if $tls.existingSecret -}}
{{- include "muster.refuse" (list . "tls.existingSecret sets it" "tls-cert" "tls-key") -}}
{{- end -}}
{{- if (.Values.cluster).enabled -}}
{{- include "muster.checkCluster" . -}}
{{- end -}}
{{- end -}}

{{- define "muster.checkCluster" -}}
{{- $name := include "muster.name" . -}}
{{- if or .Values.history.persistence.enabled (not .Values.history.enabled) -}}
{{- fail "cluster.enabled keeps the history on the members' volumes, so leave history.enabled and history.persistence at their defaults" -}}
{{- end -}}
{{- include "muster.refuse" (list . "a cluster keeps its jobs and history on the members' volumes" "data-dir" "history-file") -}}
{{- /* Kubernetes would take the StatefulSet, and then fail to label its pods. */ -}}
{{- if gt (len $name) 52 -}}
{{- fail "cluster.enabled needs a name of at most 52 characters. Set fullnameOverride." -}}
{{- end -}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name -}}
{{- if not (has (include "muster.peersFlag" $) (first .spec.template.spec.containers).args) -}}
{{- fail "cluster.members cannot change, as the members' logs hold the list. Install another release." -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes the context, a reason, and flags that neither extraArgs nor extraEnv may set. */}}
{{- define "muster.refuse" -}}
{{- $values := (index . 0).Values -}}
{{- $reason := index . 1 -}}
{{- range $flag := slice . 2 -}}
{{- range $values.extraArgs -}}
{{- if regexMatch (printf "^--%s(=|$)" $flag) . -}}
{{- fail (printf "extraArgs cannot have --%s: %s" $flag $reason) -}}
{{- end -}}
{{- end -}}
{{- range $values.extraEnv -}}
{{- if eq .name (print "MUSTER_" ($flag | upper | replace "-" "_")) -}}
{{- fail (printf "extraEnv cannot have %s: %s" .name $reason) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

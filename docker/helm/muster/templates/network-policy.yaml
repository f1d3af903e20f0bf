{{- if .Values.networkPolicy.enabled -}}
{{- $cluster := (.Values.cluster).enabled -}}
# The store's protocol has no authentication, so only the pods below may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "muster.metadata" (list . "" dict) }}
spec:
  podSelector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* A rule with an empty "from" would admit everybody. */}}
    {{- with .Values.networkPolicy.clients }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        {{- if not $cluster }}
        - {port: 29500}
        {{- end }}
        - {port: 29580}
        {{- if and $.Values.leases.enabled (not $cluster) }}
        - {port: {{ int $.Values.leases.firstPort }}, endPort: {{ int $.Values.leases.lastPort }}}
        {{- end }}
    {{- end }}
    {{- with .Values.networkPolicy.monitoring }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {port: 29580}
    {{- end }}
    {{- if $cluster }}
    - from:
        - podSelector:
            matchLabels:
              {{- include "muster.selector" . | nindent 14 }}
      ports:
        - {port: 29590}
        - {port: 29580}
    {{- end }}
{{- end }}

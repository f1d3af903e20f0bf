{{- with .Values.history.persistence -}}
{{- if and .enabled (not .existingClaim) -}}
{{ include "muster.claim" (list $ "-history" .) }}
{{- end }}
{{- end }}

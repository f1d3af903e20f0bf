{{- if and (include "muster.hasData" .) (not .Values.data.existingClaim) -}}
{{ include "muster.claim" (list . "-data" .Values.data) }}
{{- end }}

{{- if not .Values.token.existingSecret -}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "muster.tokenSecret" .) | dig "data" "token" "" -}}
apiVersion: v1
kind: Secret
{{ include "muster.metadata" (list . "-token" dict) }}
data:
  token: {{ .Values.token.value | default "" | trim | b64enc | default $kept | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}

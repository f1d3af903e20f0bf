# Headless, because a Service cannot forward a range of ports. Muster also sees each worker's own address this way.
apiVersion: v1
kind: Service
{{ include "muster.metadata" (list . "" dict) }}
spec:
  clusterIP: None
  selector:
    {{- include "muster.selector" . | nindent 4 }}
  ports:
    {{- if not (.Values.cluster).enabled }}
    - {name: store, port: 29500}
    {{- end }}
    - {name: admin, port: 29580}

{{- if (.Values.cluster).enabled -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "muster.metadata" (list . "" dict) }}
spec:
  replicas: {{ int .Values.cluster.members }}
  serviceName: {{ include "muster.name" . }}-peers
  # No member is ready until a majority runs. An update still replaces one at a time, and waits until it is ready.
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
  selector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
  template:
    {{- include "muster.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.cluster.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.cluster.size }}
---
# Gives each member its name, which the others need before it can be ready.
apiVersion: v1
kind: Service
{{ include "muster.metadata" (list . "-peers" dict) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "muster.selector" . | nindent 4 }}
  ports:
    - {name: peer, port: 29590}
    - {name: admin, port: 29580}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "muster.metadata" (list . "" dict) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
{{- end }}

apiVersion: v1
kind: Service
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
spec:
  # Status and metrics matter most when a replica is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9310, targetPort: http}

{{- if .Values.reads.enabled }}
---
# Only a replica whose copies have caught up can answer, so this one goes by readiness.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tidemark.name" . | trunc 57 | trimSuffix "-" }}-reads
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tidemark.selector" . | nindent 4 }}
spec:
  selector:
    {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - {name: reads, port: 9311, targetPort: reads}
{{- end }}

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

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
# tidemark never calls the Kubernetes API.
automountServiceAccountToken: false

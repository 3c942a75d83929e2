{{- define "tidemark.name" -}}
{{- ternary .Release.Name (printf "%s-tidemark" .Release.Name) (contains "tidemark" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "tidemark.selector" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name, namespace and labels of an object. Labels come last, so that more may follow. */}}
{{- define "tidemark.metadata" -}}
name: {{ include "tidemark.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tidemark.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* A value as tidemark reads it. toJson keeps a large number from turning into 1e+06. */}}
{{- define "tidemark.value" -}}
{{- if kindIs "slice" . }}{{ join "," . | quote }}
{{- else if kindIs "string" . }}{{ quote . }}
{{- else }}{{ toJson . | quote }}
{{- end }}
{{- end }}

{{- define "tidemark.env" -}}
{{- $own := dict "BROKERS" .Values.brokers "INPUT_TOPIC" .Values.inputTopic "SHARDS" .Values.shards }}
{{- $env := dict }}
{{- range $name, $value := .Values.settings }}
  {{- $name = trimPrefix "TIDEMARK_" $name }}
  {{- if hasKey $own $name }}
    {{- fail (printf "settings.%s: use the values brokers, inputTopic and shards" $name) }}
  {{- else if regexMatch "_(PASSWORD|SECRET|TOKEN)$" $name }}
    {{- fail (printf "settings.%s would stand in the Deployment as plain text: put it in a Secret and set files.%s_FILE" $name $name) }}
  {{- else if eq $name "HTTP_ADDR" }}
    {{- fail "settings.HTTP_ADDR: the probes and the Service need the default, :9310" }}
  {{- else if eq $name "READ_ADDR" }}
    {{- fail "settings.READ_ADDR: set reads.enabled, which opens port 9311 and its Service" }}
  {{- else if and (eq $name "STOP_AT") (ne (lower (toString $value)) "never") }}
    {{- fail "settings.STOP_AT: a Deployment would restart a bounded run for ever; use a Job" }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- $_ := set $env $name $value }}
  {{- end }}
{{- end }}
{{- range $name, $file := .Values.files }}
  {{- $_ := set $env (trimPrefix "TIDEMARK_" $name) (printf "/etc/tidemark/%s/%s" $name $file.key) }}
{{- end }}
{{- if .Values.reads.enabled }}
  {{- if not (hasKey $env "READ_TOKEN_FILE") }}
    {{- fail "reads.enabled needs a token: put one in a Secret and set files.READ_TOKEN_FILE" }}
  {{- end }}
  {{- $_ := set $env "READ_ADDR" ":9311" }}
{{- end }}
{{- range $name, $value := merge $env $own }}
- name: TIDEMARK_{{ $name }}
  value: {{ include "tidemark.value" $value }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

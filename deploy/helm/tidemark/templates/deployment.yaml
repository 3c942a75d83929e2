apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A pod gets its copies when the one before it has left, so the next must not go at once.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "tidemark.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tidemark.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tidemark.name" . }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tidemark.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: tidemark
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- include "tidemark.env" . | trim | nindent 12 }}
          ports:
            - name: http
              containerPort: 9310
            {{- if .Values.reads.enabled }}
            - name: reads
              containerPort: 9311
            {{- end }}
          # /healthz stays well while Kafka is away and during a restore, so neither restarts the pod.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- if .Values.files }}
            - {name: files, mountPath: /etc/tidemark, readOnly: true}
            {{- end }}
            {{- if .Values.lookupConfigMap }}
            - {name: lookup, mountPath: /lookup, readOnly: true}
            {{- end }}
      volumes:
      {{- with .Values.lookupConfigMap }}
        - name: lookup
          configMap: {name: {{ quote . }}}
      {{- end }}
      {{- with .Values.files }}
        - name: files
          projected:
            defaultMode: 0440
            sources:
              {{- range $name, $file := . }}
              - {{ if $file.secret }}secret{{ else }}configMap{{ end }}:
                  name: {{ $file.secret | default $file.configMap | quote }}
                  items:
                    - key: {{ quote $file.key }}
                      path: {{ printf "%s/%s" $name $file.key | quote }}
              {{- end }}
      {{- end }}

{{- $global := .Values.global }}
{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $component := print $c.role "-controller" }}
{{- $admission := eq $c.role "admission" }}
{{- $selector := include "kanon.selector" (list $ $component) | fromYaml }}
{{- $spread := dict "weight" 1 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $selector)) }}
{{- $antiAffinity := $c.podAntiAffinity | default (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $spread)) }}
{{- $affinity := include "kanon.given" (dict
  "podAntiAffinity" (and $c.antiAffinity.enabled $antiAffinity) "podAffinity" $c.podAffinity "nodeAffinity" $c.nodeAffinity) | fromYaml }}
{{- $ownRoots := or $c.caCertificates.data $c.caCertificates.volume }}
{{- $roots := empty $ownRoots | ternary $global.caCertificates $c.caCertificates }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $c.name "annotations" $c.annotations) }}
spec:
  {{- if not (kindIs "invalid" $c.replicas) }}
  replicas: {{ int $c.replicas }}
  {{- end }}
  revisionHistoryLimit: {{ $c.revisionHistoryLimit }}
  strategy:
    {{- eq $c.updateStrategy.type "Recreate" | ternary (pick $c.updateStrategy "type") $c.updateStrategy | toYaml | nindent 4 }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kanon.labels" (list $ $component) | fromYaml) $c.podLabels | toYaml | nindent 8 }}
      {{- include "kanon.givenAt" (list 6 (dict "annotations" $c.podAnnotations)) }}
    spec:
      serviceAccountName: {{ $c.account }}
      {{- include "kanon.givenAt" (list 6 (dict
        "affinity" $affinity
        "dnsConfig" $c.dnsConfig
        "dnsPolicy" $c.dnsPolicy
        "hostNetwork" $c.hostNetwork
        "imagePullSecrets" ($c.imagePullSecrets | default $global.imagePullSecrets)
        "initContainers" $c.extraInitContainers
        "nodeSelector" ($c.nodeSelector | default $global.nodeSelector)
        "priorityClassName" $c.priorityClassName
        "securityContext" $c.podSecurityContext
        "tolerations" ($c.tolerations | default $global.tolerations)
        "topologySpreadConstraints" $c.topologySpreadConstraints)) }}
      containers:
        - name: {{ $admission | ternary "kyverno" "controller" }}
          image: {{ list ($c.image.registry | default $global.image.registry) ($c.image.repository | default $c.binary) | compact | join "/" }}:{{ $c.image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ $c.image.pullPolicy }}
          args:
            {{- include "kanon.args" (list $ $c) | trim | nindent 12 }}
          env:
            - name: KYVERNO_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            - name: KYVERNO_POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - {name: KYVERNO_SERVICEACCOUNT_NAME, value: {{ quote $c.account }}}
            - {name: KYVERNO_DEPLOYMENT, value: {{ quote $c.name }}}
            - {name: KYVERNO_ROLE_NAME, value: {{ quote $c.rbacName }}}
            - {name: INIT_CONFIG, value: {{ $.Values.config.create | ternary "" $.Values.config.name | default "kyverno" }}}
            - {name: METRICS_CONFIG, value: {{ $.Values.metricsConfig.create | ternary "" $.Values.metricsConfig.name | default "kyverno-metrics" }}}
            {{- if $admission }}
            - {name: KYVERNO_SVC, value: kyverno-svc}
            {{- end }}
            {{- with $c.extraEnvVars }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if $admission }}
            - {name: https, containerPort: {{ $c.webhookServer.port }}, protocol: TCP}
            {{- end }}
            - {name: {{ $admission | ternary "metrics-port" "metrics" }}, containerPort: {{ $c.metering.port }}, protocol: TCP}
          {{- $listener := $admission | ternary (dict "port" "https" "scheme" "HTTPS") (dict "port" "metrics") }}
          {{- range $probe, $path := dict "startupProbe" "liveness" "livenessProbe" "liveness" "readinessProbe" "readiness" }}
          {{- with index $c $probe }}
          {{ $probe }}:
            {{- merge (dict "httpGet" (merge (dict "path" (print "/health/" $path)) $listener)) (omit . "httpGet") | toYaml | nindent 12 }}
          {{- end }}
          {{- end }}
          {{- include "kanon.givenAt" (list 10 (pick $c "resources" "securityContext")) }}
          volumeMounts:
            - {name: apicall-token, mountPath: /var/run/secrets/kyverno/apicall, readOnly: true}
            {{- if or $roots.data $roots.volume }}
            - name: ca-certificates
              mountPath: /etc/ssl/certs/ca-certificates.crt
              readOnly: true
              {{- if $roots.data }}
              subPath: ca-certificates.crt
              {{- end }}
            {{- end }}
            {{- with $c.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with $c.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        {{- /* Services that policies call get this token, which the API server does not accept. */}}
        - name: apicall-token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: kyverno-svc.kyverno.io, expirationSeconds: 3600}
        {{- if or $roots.data $roots.volume }}
        - name: ca-certificates
          {{- $roots.data | empty | ternary $roots.volume (dict "configMap" (dict "name" (print (empty $ownRoots | ternary "kyverno" $c.name) "-ca-certificates"))) | toYaml | nindent 10 }}
        {{- end }}
        {{- with $c.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

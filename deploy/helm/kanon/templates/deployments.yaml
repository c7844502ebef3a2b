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
{{- $account := $c.rbac.serviceAccount }}
{{- /* A null takes a label out. */}}
{{- $nodeSelector := dict }}
{{- range $key, $value := $c.nodeSelector }}{{ if not (kindIs "invalid" $value) }}{{ $_ := set $nodeSelector $key $value }}{{ end }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $c.name "labels" $c.labels "annotations" $c.annotations) }}
spec:
  {{- if not (or (kindIs "invalid" $c.replicas) (dig "autoscaling" "enabled" false $c)) }}
  replicas: {{ int $c.replicas }}
  {{- end }}
  revisionHistoryLimit: {{ toJson $c.revisionHistoryLimit }}
  {{- with $c.updateStrategy }}
  strategy:
    {{- eq (toString .type) "Recreate" | ternary (pick . "type") . | toYaml | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector ($c.podLabels | default dict) (include "kanon.labels" (list $ $component) | fromYaml) | toYaml | nindent 8 }}
      {{- include "kanon.givenAt" (list 6 (dict "annotations" $c.podAnnotations)) }}
    spec:
      serviceAccountName: {{ $c.account }}
      {{- if not $account.automountServiceAccountToken }}
      automountServiceAccountToken: false
      {{- end }}
      {{- include "kanon.givenAt" (list 6 (dict
        "affinity" $affinity
        "dnsConfig" $c.dnsConfig
        "dnsPolicy" $c.dnsPolicy
        "hostNetwork" $c.hostNetwork
        "imagePullSecrets" $c.imagePullSecrets
        "initContainers" $c.extraInitContainers
        "nodeSelector" $nodeSelector
        "priorityClassName" $c.priorityClassName
        "securityContext" $c.podSecurityContext
        "tolerations" $c.tolerations
        "topologySpreadConstraints" $c.topologySpreadConstraints)) }}
      containers:
        - name: {{ $admission | ternary "kyverno" "controller" }}
          image: {{ include "kanon.image" (list $ $c) }}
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
            - {name: INIT_CONFIG, value: {{ include "kanon.config" $ | quote }}}
            - {name: METRICS_CONFIG, value: {{ include "kanon.metricsConfig" $ | quote }}}
            {{- if $admission }}
            - {name: KYVERNO_SVC, value: {{ include "kanon.service" $ | quote }}}
            {{- end }}
            {{- if eq $c.role "reports" }}
            {{- /* Otherwise each thread's heap keeps the room of the largest objects that it has scanned. */}}
            - {name: GLIBC_TUNABLES, value: "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=131072"}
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
          {{- if $c.metering.secure }}{{ $_ := set $listener "scheme" "HTTPS" }}{{ end }}
          {{- range $probe, $path := dict "startupProbe" "liveness" "livenessProbe" "liveness" "readinessProbe" "readiness" }}
          {{- with index $c $probe }}
          {{ $probe }}:
            {{- $handler := or .exec .grpc .tcpSocket | empty | ternary (dict "httpGet" (merge (dict "path" (print "/health/" $path)) $listener)) dict }}
            {{- merge $handler (omit . "httpGet") | toYaml | nindent 12 }}
          {{- end }}
          {{- end }}
          {{- include "kanon.givenAt" (list 10 (pick $c "lifecycle" "resources" "securityContext")) }}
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
            {{- if not $account.automountServiceAccountToken }}
            - {name: serviceaccount-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
            {{- if $c.metering.secure }}
            - {name: metrics-tls, mountPath: /var/run/secrets/kyverno/metrics, readOnly: true}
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
              - serviceAccountToken:
                  path: token
                  {{- /* Without an audience it would be the API server's. */}}
                  audience: {{ required "apiCallToken.audience must not be empty" $.Values.apiCallToken.audience | quote }}
                  {{- include "kanon.givenAt" (list 18 (pick $.Values.apiCallToken "expirationSeconds")) }}
        {{- if or $roots.data $roots.volume }}
        - name: ca-certificates
          {{- $roots.data | empty | ternary $roots.volume (dict "configMap" (dict "name" (print (empty $ownRoots | ternary (include "kanon.prefix" $) $c.name) "-ca-certificates"))) | toYaml | nindent 10 }}
        {{- end }}
        {{- if not $account.automountServiceAccountToken }}
        - name: serviceaccount-token
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  {{- include "kanon.givenAt" (list 18 (pick $account.projectedServiceAccountToken "audience" "expirationSeconds")) }}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]
        {{- end }}
        {{- if $c.metering.secure }}
        - name: metrics-tls
          secret: {secretName: {{ $c.name }}-metrics-tls}
        {{- end }}
        {{- with $c.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

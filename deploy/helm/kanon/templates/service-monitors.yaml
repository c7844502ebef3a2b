{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $component := print $c.role "-controller" }}
{{- with $c.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $c.name "namespace" .namespace
  "labels" .additionalLabels "annotations" .additionalAnnotations) }}
spec:
  selector:
    matchLabels:
      {{- include "kanon.selector" (list $ $component) | nindent 6 }}
  namespaceSelector:
    matchNames: [{{ include "kanon.namespace" $ }}]
  endpoints:
    - port: metrics-port
      {{- include "kanon.givenAt" (list 6 (pick . "interval" "scrapeTimeout" "relabelings" "metricRelabelings")) }}
      {{- if or .secure $c.metering.secure }}
      scheme: https
      {{- $tls := .tlsConfig }}
      {{- if and $c.metering.secure (not $tls) }}
        {{- /* A monitor can name only the Secrets of its own namespace. */}}
        {{- if ne (.namespace | default (include "kanon.namespace" $)) (include "kanon.namespace" $) }}
        {{- fail (printf "%sController.serviceMonitor.tlsConfig is needed, since metering.secure is set and the monitor is in another namespace" $c.role) }}
        {{- end }}
        {{- $tls = dict "serverName" (include "kanon.metricsService" (list $ $c)) "ca" (dict "secret" (dict "name" (print $c.name "-metrics-tls") "key" "ca.crt")) }}
      {{- end }}
      {{- include "kanon.givenAt" (list 6 (dict "tlsConfig" $tls)) }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}

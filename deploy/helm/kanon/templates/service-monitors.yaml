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
      {{- if .secure }}
      scheme: https
      {{- include "kanon.givenAt" (list 6 (pick . "tlsConfig")) }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}

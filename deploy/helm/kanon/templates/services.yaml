{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $component := print $c.role "-controller" }}
{{- $admission := eq $c.role "admission" }}
{{- $services := dict }}
{{- if $admission }}
{{- $_ := set $services (include "kanon.service" $) (merge (dict "portName" "https" "target" "https") $c.service) }}
{{- end }}
{{- if $c.metricsService.create }}
{{- $_ := set $services (include "kanon.metricsService" (list $ $c))
  (merge (dict "portName" "metrics-port" "target" ($admission | ternary "metrics-port" "metrics")) $c.metricsService) }}
{{- end }}
{{- range $name, $service := $services }}
---
apiVersion: v1
kind: Service
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $name "annotations" $service.annotations) }}
spec:
  type: {{ $service.type }}
  {{- include "kanon.givenAt" (list 2 (pick $service "trafficDistribution")) }}
  selector:
    {{- include "kanon.selector" (list $ $component) | nindent 4 }}
  ports:
    - name: {{ $service.portName }}
      port: {{ $service.port }}
      targetPort: {{ $service.target }}
      protocol: TCP
      {{- if eq $service.portName "https" }}
      appProtocol: https
      {{- end }}
      {{- with and (ne $service.type "ClusterIP") $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
{{- end }}

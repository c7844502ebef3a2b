{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $component := print $c.role "-controller" }}
{{- if $c.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $c.name) }}
spec:
  podSelector:
    matchLabels:
      {{- include "kanon.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- with $c.webhookServer }}
        - {protocol: TCP, port: {{ .port }}}
        {{- end }}
        - {protocol: TCP, port: {{ $c.metering.port }}}
      {{- include "kanon.givenAt" (list 6 (dict "from" $c.networkPolicy.ingressFrom)) }}
{{- end }}
{{- end }}

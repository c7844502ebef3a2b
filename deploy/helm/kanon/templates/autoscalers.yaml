{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- if dig "autoscaling" "enabled" false $c }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "kanon.metadata" (dict "root" $ "component" (print $c.role "-controller") "name" $c.name) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ quote $c.name }}}
  {{- include "kanon.givenAt" (list 2 (pick $c.autoscaling "minReplicas" "maxReplicas" "behavior")) }}
  metrics:
    {{- range $resource, $percent := dict "cpu" $c.autoscaling.targetCPUUtilizationPercentage "memory" $c.autoscaling.targetMemoryUtilizationPercentage }}
    {{- with $percent }}
    - type: Resource
      resource:
        name: {{ $resource }}
        target: {type: Utilization, averageUtilization: {{ int . }}}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}

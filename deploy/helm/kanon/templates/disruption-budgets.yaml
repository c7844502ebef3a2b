{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $component := print $c.role "-controller" }}
{{- $budget := $c.podDisruptionBudget }}
{{- if or $budget.enabled (gt (int (include "kanon.fewestReplicas" $c)) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "kanon.metadata" (dict "root" $ "component" $component "name" $c.name) }}
spec:
  {{- pick $budget (kindIs "invalid" $budget.maxUnavailable | ternary "minAvailable" "maxUnavailable") "unhealthyPodEvictionPolicy" | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "kanon.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}

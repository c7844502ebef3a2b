{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- if $c.apiPriorityAndFairness }}
{{- $kubernetes := $.Capabilities.KubeVersion.Version }}
{{- if semverCompare "<1.26.0-0" $kubernetes }}
{{- fail (printf "%sController.apiPriorityAndFairness needs Kubernetes 1.26 or later" $c.role) }}
{{- end }}
{{- $version := semverCompare "<1.29.0-0" $kubernetes | ternary "v1beta3" "v1" }}
{{- $metadata := include "kanon.metadata" (dict "root" $ "component" (print $c.role "-controller") "name" $c.name "namespace" false) }}
{{- /* Helm merges the defaults into a spec whose type forbids them. */}}
{{- $level := $c.priorityLevelConfigurationSpec }}
{{- if eq $level.type "Exempt" }}{{ $_ := unset $level "limited" }}{{ end }}
{{- /* The API server fills in the numbers, but only if the object is there. */}}
{{- if eq (dig "limited" "limitResponse" "type" "" $level) "Queue" }}
{{- $_ := set $level.limited.limitResponse "queuing" ($level.limited.limitResponse.queuing | default dict) }}
{{- end }}
---
apiVersion: flowcontrol.apiserver.k8s.io/{{ $version }}
kind: PriorityLevelConfiguration
{{ $metadata }}
spec:
  {{- toYaml $level | nindent 2 }}
---
apiVersion: flowcontrol.apiserver.k8s.io/{{ $version }}
kind: FlowSchema
{{ $metadata }}
spec:
  priorityLevelConfiguration: {name: {{ quote $c.name }}}
  {{- /* So that one tenant's look-ups do not hold up another's, or the Lease. */}}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ quote $c.account }}, namespace: {{ include "kanon.namespace" $ | quote }}}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
{{- end }}
{{- end }}

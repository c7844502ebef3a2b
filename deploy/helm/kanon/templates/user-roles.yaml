{{- $verbs := dict
  "admin" (list "create" "delete" "get" "list" "patch" "update" "watch")
  "view" (list "get" "list" "watch") }}
{{- $topics := dict
  "policies" (dict
    "kyverno.io" (list "cleanuppolicies" "clustercleanuppolicies" "policies" "clusterpolicies")
    "policies.kyverno.io" (include "kanon.celPolicies" . | fromYamlArray))
  "policyexceptions" (dict "kyverno.io" (list "policyexceptions"))
  "policyreports" (dict "wgpolicyk8s.io" (list "policyreports" "clusterpolicyreports"))
  "openreports" (dict "openreports.io" (list "reports" "clusterreports"))
  "reports" (dict "reports.kyverno.io" (list "ephemeralreports" "clusterephemeralreports"))
  "updaterequests" (dict "kyverno.io" (list "updaterequests")) }}
{{- $exceptions := .Values.features.policyExceptions }}
{{- range $user, $granted := $verbs }}
{{- if index $.Values.rbac.roles.aggregate $user }}
{{- /* Under "*", a namespace's admin could excuse anything anywhere. */}}
{{- $isUnsafe := and (eq $user "admin") $exceptions.enabled (eq (toString $exceptions.namespace) "*") }}
{{- $withheld := ternary "policyexceptions" "" $isUnsafe }}
{{- range $topic, $groups := $topics }}
{{- if ne $topic $withheld }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kanon.metadata" (dict "root" $ "component" "rbac" "namespace" false
  "name" (printf "%s:rbac:%s:%s" (include "kanon.prefix" $) $user $topic)
  "labels" (dict (print "rbac.authorization.k8s.io/aggregate-to-" $user) "true")) }}
rules:
  {{- range $group, $resources := $groups }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson (without $resources $withheld) }}
    verbs: {{ toJson $granted }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

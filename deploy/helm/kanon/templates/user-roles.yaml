{{- $verbs := dict
  "admin" (list "create" "delete" "get" "list" "patch" "update" "watch")
  "view" (list "get" "list" "watch") }}
{{- $topics := dict
  "policies" (dict
    "kyverno.io" (list "cleanuppolicies" "clustercleanuppolicies" "policies" "clusterpolicies")
    "policies.kyverno.io" (include "kanon.celPolicies" . | fromYamlArray))
  "policyreports" (dict "wgpolicyk8s.io" (list "policyreports" "clusterpolicyreports"))
  "openreports" (dict "openreports.io" (list "reports" "clusterreports"))
  "reports" (dict "reports.kyverno.io" (list "ephemeralreports" "clusterephemeralreports"))
  "updaterequests" (dict "kyverno.io" (list "updaterequests")) }}
{{- $exceptions := .Values.features.policyExceptions }}
{{- range $user, $granted := $verbs }}
{{- if index $.Values.rbac.roles.aggregate $user }}
{{- range $topic, $groups := $topics }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kanon.metadata" (dict "root" $ "component" "rbac" "namespace" false
  "name" (printf "kyverno:rbac:%s:%s" $user $topic)
  "labels" (dict (print "rbac.authorization.k8s.io/aggregate-to-" $user) "true")) }}
rules:
  {{- range $group, $resources := $groups }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $resources }}
    verbs: {{ toJson $granted }}
  {{- end }}
  {{- /* Under "*", a namespace's admin could excuse anything anywhere. */}}
  {{- if and (eq $topic "policies") (or (eq $user "view") (not $exceptions.enabled) (ne (toString $exceptions.namespace) "*")) }}
  - apiGroups: [kyverno.io]
    resources: [policyexceptions]
    verbs: {{ toJson $granted }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

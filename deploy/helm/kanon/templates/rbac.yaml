{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- if $c.rbac.create }}
{{- $component := print $c.role "-controller" }}
{{- $object := dict "root" $ "component" $component }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $c.account "namespace" (include "kanon.namespace" $)) }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "kanon.metadata" (merge (dict "name" $c.account "annotations" $c.rbac.serviceAccount.annotations) $object) }}
{{- if not $c.rbac.serviceAccount.automountServiceAccountToken }}
automountServiceAccountToken: false
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kanon.metadata" (merge (dict "name" $c.rbacName "namespace" false) $object) }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.kyverno.io/aggregate-to-{{ $component }}: "true"
    - matchLabels:
        {{- include "kanon.selector" (list $ $component) | nindent 8 }}
    {{- if or (ne $.Release.Name "kyverno") (ne (include "kanon.names" $ | fromJson).partOf "kyverno") }}
    {{- /* The labels that published policies put on their roles. */}}
    - matchLabels:
        app.kubernetes.io/component: {{ $component }}
        app.kubernetes.io/instance: kyverno
        app.kubernetes.io/part-of: kyverno
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kanon.metadata" (merge (dict "name" (print $c.rbacName ":core") "namespace" false) $object) }}
rules:
{{ include "kanon.clusterRules" $c.role }}
{{- $writes := and (eq $c.role "admission") $c.features.generateMutatingAdmissionPolicy.enabled }}
{{- if or $writes (and (eq $c.role "reports") $c.features.mutatingAdmissionPolicyReports.enabled) }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: [get, list, watch{{ if $writes }}, create, update, patch, delete{{ end }}]
{{- end }}
{{- include "kanon.extraRules" $c.rbac.coreClusterRole.extraResources }}
{{- with $c.rbac.clusterRole.extraResources }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kanon.metadata" (merge (dict "name" (print $c.rbacName ":additional") "namespace" false) $object) }}
rules:
{{- include "kanon.extraRules" . }}
{{- end }}
{{- $bindings := dict $c.rbacName $c.rbacName }}
{{- if $c.rbac.createViewRoleBinding }}{{ $_ := set $bindings (print $c.rbacName ":view") $c.rbac.viewRoleName }}{{ end }}
{{- range $name, $role := $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "kanon.metadata" (merge (dict "name" $name "namespace" false) $object) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
{{ toYaml $subjects }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "kanon.metadata" (merge (dict "name" $c.rbacName) $object) }}
rules:
{{ include "kanon.namespaceRules" $c.role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "kanon.metadata" (merge (dict "name" $c.rbacName) $object) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $c.rbacName }}
subjects:
{{ toYaml $subjects }}
{{- end }}
{{- end }}

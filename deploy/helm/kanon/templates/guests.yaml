{{- $label := "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?" }}
{{- $byNamespace := dict }}
{{- range .Values.guests.kubeconfigSecrets }}
{{- $entry := toString . }}
{{- if not (regexMatch (printf "^%s(/[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$" $label) $entry) }}
{{- fail (printf "guests.kubeconfigSecrets: %q is neither NAMESPACE nor NAMESPACE/NAME" $entry) }}
{{- end }}
{{- $parts := splitList "/" $entry }}
{{- $_ := set $byNamespace (first $parts) (append (get $byNamespace (first $parts) | default list) (rest $parts | join "")) }}
{{- end }}
{{- range .Values.guests.cleanup }}
{{- if not (regexMatch (printf "^%s$" $label) (toString .)) }}
{{- fail (printf "guests.cleanup: %q cannot be the name of a guest" (toString .)) }}
{{- end }}
{{- end }}

{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- $grants := list }}
{{- range $namespace, $names := $byNamespace }}
{{- $grants = append $grants (dict "suffix" "kubeconfigs" "namespace" $namespace "verbs" (list "get" "list" "watch") "names" (has "" $names | ternary list $names)) }}
{{- end }}
{{- if and (eq $c.role "cleanup") $.Values.guests.cleanup }}
{{- $grants = append $grants (dict "suffix" "guests" "verbs" (list "get") "names" (toStrings $.Values.guests.cleanup)) }}
{{- end }}
{{- range $c.rbac.create | ternary $grants list }}
{{- $name := print $c.rbacName ":" .suffix }}
{{- $object := dict "root" $ "component" (print $c.role "-controller") "name" $name "namespace" (.namespace | default (include "kanon.namespace" $) | quote) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "kanon.metadata" $object }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: {{ toJson .verbs }}
    {{- with .names }}
    resourceNames: {{ toJson . }}
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "kanon.metadata" $object }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $c.account }}
    namespace: {{ include "kanon.namespace" $ }}
{{- end }}
{{- end }}

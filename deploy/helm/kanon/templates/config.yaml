{{- $namespace := include "kanon.namespace" . }}
{{- with .Values.config }}
{{- if .create }}

{{- $filters := list }}
{{- if .excludeKyvernoNamespace }}{{ $filters = list (printf "[*/*,%s,*]" $namespace) }}{{ end }}
{{- range .resourceFilters }}{{ $filters = append $filters (tpl . $) }}{{ end }}
{{- range $role := list "admission" "background" "cleanup" "reports" }}
  {{- $name := include "kanon.role" (list $ $role) }}
  {{- range list "" ":core" ":additional" }}
    {{- $filters = append $filters (printf "[ClusterRole,*,%s%s]" $name .) }}
  {{- end }}
  {{- $filters = append $filters (printf "[ClusterRoleBinding,*,%s]" $name) }}
{{- end }}
{{- range .resourceFiltersExclude }}{{ $filters = without $filters (tpl . $) }}{{ end }}
{{- range $excluded := .resourceFiltersExcludeNamespaces }}
  {{- range $filters }}{{ if contains (printf ",%s," (tpl $excluded $)) . }}{{ $filters = without $filters . }}{{ end }}{{ end }}
{{- end }}
{{- range .resourceFiltersInclude }}{{ $filters = append $filters (tpl . $) }}{{ end }}
{{- range .resourceFiltersIncludeNamespaces }}{{ $filters = append $filters (printf "[*/*,%s,*]" (tpl (toString .) $)) }}{{ end }}

{{- /* Older charts took a list of one. */}}
{{- $webhooks := .webhooks | default dict }}
{{- if kindIs "slice" $webhooks }}{{ $webhooks = first $webhooks }}{{ end }}
{{- $webhooks = deepCopy $webhooks }}
{{- if .excludeKyvernoNamespace }}
  {{- $selector := $webhooks.namespaceSelector | default dict }}
  {{- $own := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list $namespace) }}
  {{- $_ := set $webhooks "namespaceSelector" (set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $own)) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kanon.metadata" (dict "root" $ "component" "config" "name" (include "kanon.config" $)
  "annotations" (merge (.preserve | ternary (dict "helm.sh/resource-policy" "keep") dict) (.annotations | default dict))) }}
data:
  resourceFilters: {{ join " " $filters | quote }}
  webhooks: {{ toJson $webhooks | quote }}
  excludeGroups: {{ join "," .excludeGroups | quote }}
  enableDefaultRegistryMutation: {{ quote .enableDefaultRegistryMutation }}
  generateSuccessEvents: {{ quote .generateSuccessEvents }}
  {{- range $key, $value := pick . "defaultRegistry" "excludeUsernames" "excludeRoles" "excludeClusterRoles" "successEventActions" }}
  {{- if $value }}
  {{ $key }}: {{ join "," $value | quote }}
  {{- end }}
  {{- end }}
  {{- range $key, $value := pick . "webhookAnnotations" "webhookLabels" "matchConditions" "maxContextSize" "updateRequestThreshold" }}
  {{- if or $value (eq (toJson $value) "0") }}
  {{ $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- with .Values.metricsConfig }}
{{- if .create }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kanon.metadata" (dict "root" $ "component" "config" "name" (include "kanon.metricsConfig" $) "annotations" .annotations) }}
data:
  namespaces: {{ toJson .namespaces | quote }}
  bucketBoundaries: {{ join ", " .bucketBoundaries | quote }}
  metricsExposure: {{ .metricsExposure | default dict | toJson | quote }}
  {{- with .metricsRefreshInterval }}
  metricsRefreshInterval: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- $roots := dict (include "kanon.prefix" .) .Values.global.caCertificates.data }}
{{- range include "kanon.controllers" . | fromJsonArray }}{{ $_ := set $roots .name .caCertificates.data }}{{ end }}
{{- range $owner, $data := $roots }}
{{- with $data }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kanon.metadata" (dict "root" $ "component" "config" "name" (print $owner "-ca-certificates")) }}
data:
  ca-certificates.crt: {{ quote . }}
{{- end }}
{{- end }}

{{- range $name, $login := .Values.imagePullSecrets }}
---
apiVersion: v1
kind: Secret
{{ include "kanon.metadata" (dict "root" $ "component" "config" "name" $name) }}
type: kubernetes.io/dockerconfigjson
data:
  .dockerconfigjson: {{ dict "auths" (dict $login.registry (dict "auth" (print $login.username ":" $login.password | b64enc))) | toJson | b64enc }}
{{- end }}

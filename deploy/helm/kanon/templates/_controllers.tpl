{{/*
The enabled controllers, as a JSON list. Each is its values with the container's settings lifted to
the top, and with: role (admission, ...), name (of its Deployment), rbacName, binary, account, features.
*/}}
{{- define "kanon.controllers" -}}
{{- $all := list -}}
{{- range $role := list "admission" "background" "cleanup" "reports" -}}
  {{- $c := deepCopy (index $.Values (print $role "Controller")) -}}
  {{- if $c.enabled -}}
    {{- $container := $c.container | default dict -}}
    {{- $variables := list -}}
    {{- range list $.Values.global $c $container }}{{ $variables = concat $variables (.extraEnvVars | default list) }}{{ end -}}
    {{- $c = mergeOverwrite (deepCopy $container) (omit $c "container") -}}
    {{- $_ := set $c "extraEnvVars" $variables -}}
    {{- range list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" -}}
      {{- $_ := set $c . (index $c . | default (index $.Values.global .)) -}}
    {{- end -}}
    {{- /* Kyverno's chart takes these as templates. */ -}}
    {{- $templates := pick $c "annotations" "imagePullSecrets" "labels" "livenessProbe" "metricsService" "nodeAffinity" "nodeSelector"
      "podAffinity" "podAnnotations" "podAntiAffinity" "podLabels" "podSecurityContext" "readinessProbe" "resources" "service"
      "startupProbe" "tolerations" "topologySpreadConstraints" -}}
    {{- range $key, $value := $templates -}}
      {{- if contains "{{" (toJson $value) -}}
        {{- $filled := tpl (toYaml (dict $key $value)) $ | fromYaml -}}
        {{- with $filled.Error }}{{ fail (printf "%sController.%s: %s" $role $key .) }}{{ end -}}
        {{- $_ := set $c $key (index $filled $key) -}}
      {{- end -}}
    {{- end -}}
    {{- $_ := set $c "features" (mergeOverwrite (deepCopy $.Values.features) ($c.featuresOverride | default dict)) -}}
    {{- $_ := set $c "role" $role -}}
    {{- $_ = set $c "name" (include "kanon.deployment" (list $ $role)) -}}
    {{- $_ = set $c "rbacName" (include "kanon.role" (list $ $role)) -}}
    {{- $_ = set $c "binary" (eq $role "admission" | ternary "kanon-webhook" (printf "kanon-%s-controller" $role)) -}}
    {{- $_ = set $c "account" (include "kanon.account" (list $ $role)) -}}
    {{- $all = append $all $c -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Takes a controller. */}}
{{- define "kanon.fewestReplicas" -}}
{{- dig "autoscaling" "enabled" false . | ternary (dig "autoscaling" "minReplicas" 1 .) .replicas | int -}}
{{- end -}}

{{/* Takes (list $ component). */}}
{{- define "kanon.selector" -}}
app.kubernetes.io/component: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/part-of: {{ (include "kanon.names" (first .) | fromJson).partOf | quote }}
{{- end -}}

{{/* Takes (list $ component). */}}
{{- define "kanon.labels" -}}
{{- $root := first . -}}
{{- $own := dict "app.kubernetes.io/managed-by" $root.Release.Service "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- merge (include "kanon.selector" . | fromYaml) ($root.Values.customLabels | default dict) $own | toYaml -}}
{{- end -}}

{{/* Takes a dict of root, name and component, and optionally namespace (false for none), labels and annotations. */}}
{{- define "kanon.metadata" -}}
metadata:
  name: {{ .name }}
  {{- if ne (toString .namespace) "false" }}
  namespace: {{ .namespace | default (include "kanon.namespace" .root) }}
  {{- end }}
  labels:
    {{- merge (dict) (.labels | default dict) (include "kanon.labels" (list .root .component) | fromYaml) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* The entries of a dict that are not empty, as YAML. */}}
{{- define "kanon.given" -}}
{{- range $key, $value := . }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes (list indentation dict). */}}
{{- define "kanon.givenAt" -}}
{{- with include "kanon.given" (last .) | trim }}{{ nindent (first $) . }}{{ end -}}
{{- end -}}

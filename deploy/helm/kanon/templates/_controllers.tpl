{{/*
The enabled controllers, as a JSON list. Each is its values with the container's settings lifted to
the top, and with: role (admission, ...), name (of its Deployment), rbacName, binary, account.
*/}}
{{- define "kanon.controllers" -}}
{{- $all := list -}}
{{- range $role := list "admission" "background" "cleanup" "reports" -}}
  {{- $c := deepCopy (index $.Values (print $role "Controller")) -}}
  {{- if $c.enabled -}}
    {{- $c = mergeOverwrite (deepCopy ($c.container | default dict)) (omit $c "container" "extraEnvVars") | merge (dict "extraEnvVars" (concat $.Values.global.extraEnvVars $c.extraEnvVars (dig "container" "extraEnvVars" list $c))) -}}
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
{{ include "kanon.selector" . }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- with $root.Values.customLabels }}
{{ toYaml . }}
{{- end }}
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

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
    {{- $name := printf "kyverno-%s-controller" $role -}}
    {{- $_ := set $c "role" $role -}}
    {{- $_ = set $c "name" $name -}}
    {{- $_ = set $c "rbacName" (printf "kyverno:%s-controller" $role) -}}
    {{- $_ = set $c "binary" (eq $role "admission" | ternary "kanon-webhook" (printf "kanon-%s-controller" $role)) -}}
    {{- $_ = set $c "account" ($c.rbac.serviceAccount.name | default $name) -}}
    {{- $all = append $all $c -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{- define "kanon.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end -}}

{{/*
Takes (list $ component). A Deployment's selector cannot change, so these follow the release's name
exactly as Kyverno's do, and an upgrade in place works.
*/}}
{{- define "kanon.selector" -}}
{{- $release := (first .).Release.Name -}}
app.kubernetes.io/component: {{ last . }}
app.kubernetes.io/instance: {{ $release | quote }}
app.kubernetes.io/part-of: {{ contains "kyverno" $release | ternary $release (print $release "-kyverno") | trunc 63 | trimSuffix "-" | quote }}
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

{{- define "kanon.secretName" -}}
kyverno-svc.{{ include "kanon.namespace" (first .) }}.svc.kyverno-tls-{{ last . }}
{{- end -}}

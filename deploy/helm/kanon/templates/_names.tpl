{{- define "kanon.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end -}}

{{/* The release's Deployments as the cluster has them, as a JSON list of their selectors' labels. */}}
{{- define "kanon.installed" -}}
{{- $installed := list -}}
{{- range (lookup "apps/v1" "Deployment" (include "kanon.namespace" .) "").items -}}
  {{- if eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name -}}
    {{- $installed = append $installed (.spec.selector.matchLabels | default dict) -}}
  {{- end -}}
{{- end -}}
{{- toJson $installed -}}
{{- end -}}

{{/*
The stems of the objects' names, as a JSON object. They follow Kyverno's, so that an upgrade from its
chart replaces nothing. name is that of Deployments and accounts, prefix that of the other objects,
and partOf the label in the selectors.
*/}}
{{- define "kanon.names" -}}
{{- /* Kept with the values, since each look-up is a request to the API server. */ -}}
{{- if not .Values.resolvedNames -}}
  {{- $name := .Values.nameOverride | default "kyverno" | toString -}}
  {{- $release := .Release.Name -}}
  {{- $full := .Values.fullnameOverride | default (contains $name $release | ternary $release (print $release "-" $name)) | toString | trunc 63 | trimSuffix "-" -}}
  {{- /* A release's name alone shows only in objects that Kyverno's chart made. */ -}}
  {{- $isNamed := or .Values.nameOverride .Values.fullnameOverride (lookup "v1" "Service" (include "kanon.namespace" .) (print $full "-svc")) -}}
  {{- $names := dict "name" ($name | trunc 63 | trimSuffix "-") "prefix" (empty $isNamed | ternary "kyverno" $full) "partOf" $full -}}
  {{- /* A Deployment's selector cannot change. */ -}}
  {{- range $selector := include "kanon.installed" . | fromJsonArray -}}
    {{- if get $selector "app.kubernetes.io/component" | regexMatch "^(admission|background|cleanup|reports)-controller$" -}}
      {{- $_ := set $names "partOf" (get $selector "app.kubernetes.io/part-of") -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set .Values "resolvedNames" $names -}}
{{- end -}}
{{- toJson .Values.resolvedNames -}}
{{- end -}}

{{- define "kanon.name" }}{{ (include "kanon.names" . | fromJson).name }}{{ end }}
{{- define "kanon.prefix" }}{{ (include "kanon.names" . | fromJson).prefix }}{{ end }}
{{- define "kanon.service" }}{{ include "kanon.prefix" . }}-svc{{ end }}
{{- define "kanon.config" }}{{ .Values.config.name | default (include "kanon.prefix" .) }}{{ end }}
{{- define "kanon.metricsConfig" }}{{ .Values.metricsConfig.name | default (print (include "kanon.prefix" .) "-metrics") }}{{ end }}

{{/* These three take (list $ role). */}}
{{- define "kanon.deployment" }}{{ include "kanon.name" (first .) }}-{{ last . }}-controller{{ end }}
{{- define "kanon.role" }}{{ include "kanon.prefix" (first .) }}:{{ last . }}-controller{{ end }}
{{- define "kanon.account" -}}
{{- (index (first .).Values (print (last .) "Controller")).rbac.serviceAccount.name | default (include "kanon.deployment" .) -}}
{{- end -}}

{{/* Takes (list $ "ca") or (list $ "pair"). */}}
{{- define "kanon.secretName" -}}
{{ include "kanon.service" (first .) }}.{{ include "kanon.namespace" (first .) }}.svc.kyverno-tls-{{ last . }}
{{- end -}}

{{/* Takes (list $ controller). */}}
{{- define "kanon.metricsService" -}}
{{ eq (last .).role "admission" | ternary (include "kanon.service" (first .)) (last .).name }}-metrics
{{- end -}}

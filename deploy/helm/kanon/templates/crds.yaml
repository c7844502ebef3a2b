{{- if .Values.crds.install }}
{{- /* Other tools ship the OpenReports CRDs too, and two releases cannot own one object. */}}
{{- $openreports := .Values.openreports.installCrds }}
{{- if kindIs "invalid" $openreports }}
{{- $openreports = or .Values.openreports.enabled .Values.reportsController.extraArgs.openreportsEnabled }}
{{- end }}
{{- range $path, $_ := .Files.Glob "definitions/*.*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $group := splitList "." $crd.spec.group | first }}
{{- $wanted := dig $group $crd.spec.names.plural (or (ne $group "openreports") $openreports) $.Values.crds.groups }}
{{- if and $wanted (not (and (or $.Values.reportsServer.enabled $.Values.crds.reportsServer.enabled) (has $group (list "reports" "wgpolicyk8s" "openreports")))) }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{- /* Deleting a CRD deletes every object of its kind, so Helm must never do it. */}}
{{ include "kanon.metadata" (dict "root" $ "component" "crds" "namespace" false "name" $crd.metadata.name
  "labels" $.Values.crds.customLabels
  "annotations" (merge (dict "helm.sh/resource-policy" "keep") $.Values.crds.annotations)) }}
spec: {{ toJson $crd.spec }}
{{- end }}
{{- end }}
{{- end }}

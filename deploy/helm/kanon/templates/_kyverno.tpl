{{/* Values files written for Kyverno's chart call these, mostly in config.resourceFilters. */}}
{{- define "kyverno.namespace" }}{{ include "kanon.namespace" . }}{{ end }}
{{- define "kyverno.name" }}kyverno{{ end }}
{{- define "kyverno.fullname" }}kyverno{{ end }}
{{- define "kyverno.config.configMapName" }}kyverno{{ end }}
{{- define "kyverno.config.metricsConfigMapName" }}kyverno-metrics{{ end }}
{{- define "kyverno.admission-controller.serviceName" }}kyverno-svc{{ end }}
{{- define "kyverno.admission-controller.name" }}kyverno-admission-controller{{ end }}
{{- define "kyverno.admission-controller.serviceAccountName" }}kyverno-admission-controller{{ end }}
{{- define "kyverno.admission-controller.roleName" }}kyverno:admission-controller{{ end }}
{{- define "kyverno.background-controller.name" }}kyverno-background-controller{{ end }}
{{- define "kyverno.background-controller.serviceAccountName" }}kyverno-background-controller{{ end }}
{{- define "kyverno.background-controller.roleName" }}kyverno:background-controller{{ end }}
{{- define "kyverno.cleanup-controller.name" }}kyverno-cleanup-controller{{ end }}
{{- define "kyverno.cleanup-controller.serviceAccountName" }}kyverno-cleanup-controller{{ end }}
{{- define "kyverno.cleanup-controller.roleName" }}kyverno:cleanup-controller{{ end }}
{{- define "kyverno.reports-controller.name" }}kyverno-reports-controller{{ end }}
{{- define "kyverno.reports-controller.serviceAccountName" }}kyverno-reports-controller{{ end }}
{{- define "kyverno.reports-controller.roleName" }}kyverno:reports-controller{{ end }}

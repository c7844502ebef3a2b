{{/* Values files written for Kyverno's chart call these, mostly in config.resourceFilters. */}}
{{- define "kyverno.namespace" }}{{ include "kanon.namespace" . }}{{ end }}
{{- define "kyverno.name" }}{{ include "kanon.name" . }}{{ end }}
{{- define "kyverno.fullname" }}{{ include "kanon.prefix" . }}{{ end }}
{{- define "kyverno.config.configMapName" }}{{ include "kanon.config" . }}{{ end }}
{{- define "kyverno.config.metricsConfigMapName" }}{{ include "kanon.metricsConfig" . }}{{ end }}
{{- define "kyverno.admission-controller.serviceName" }}{{ include "kanon.service" . }}{{ end }}
{{- define "kyverno.admission-controller.name" }}{{ include "kanon.deployment" (list . "admission") }}{{ end }}
{{- define "kyverno.admission-controller.serviceAccountName" }}{{ include "kanon.account" (list . "admission") }}{{ end }}
{{- define "kyverno.admission-controller.roleName" }}{{ include "kanon.role" (list . "admission") }}{{ end }}
{{- define "kyverno.background-controller.name" }}{{ include "kanon.deployment" (list . "background") }}{{ end }}
{{- define "kyverno.background-controller.serviceAccountName" }}{{ include "kanon.account" (list . "background") }}{{ end }}
{{- define "kyverno.background-controller.roleName" }}{{ include "kanon.role" (list . "background") }}{{ end }}
{{- define "kyverno.cleanup-controller.name" }}{{ include "kanon.deployment" (list . "cleanup") }}{{ end }}
{{- define "kyverno.cleanup-controller.serviceAccountName" }}{{ include "kanon.account" (list . "cleanup") }}{{ end }}
{{- define "kyverno.cleanup-controller.roleName" }}{{ include "kanon.role" (list . "cleanup") }}{{ end }}
{{- define "kyverno.reports-controller.name" }}{{ include "kanon.deployment" (list . "reports") }}{{ end }}
{{- define "kyverno.reports-controller.serviceAccountName" }}{{ include "kanon.account" (list . "reports") }}{{ end }}
{{- define "kyverno.reports-controller.roleName" }}{{ include "kanon.role" (list . "reports") }}{{ end }}

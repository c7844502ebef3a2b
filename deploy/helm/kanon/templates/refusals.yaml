{{- /* Values that decide security or availability, and that Kanon cannot honour. */}}
{{- $hasReportsServer := and .Values.reportsServer.enabled (index .Values "reports-server") }}
{{- range include "kanon.installed" . | fromJsonArray }}
{{- $hasReportsServer = or $hasReportsServer (eq (get . "app.kubernetes.io/name") "reports-server") }}
{{- end }}
{{- if $hasReportsServer }}
{{- fail "reportsServer.enabled installs no server in this chart, so an upgrade would delete the one in this release. Move it to a release of its own first, remove the values under reports-server, and set crds.reportsServer.enabled" }}
{{- end }}

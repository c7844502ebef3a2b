{{- /* Values that decide security or availability, and that Kanon cannot honour. */}}
{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- if and $c.metering.secure (not $c.metering.disabled) (eq $c.metering.config "prometheus") }}
{{- fail (printf "%sController.metering.secure cannot be honoured: Kanon serves metrics in plain HTTP only. Remove the value and limit who may connect with networkPolicy, or send them to a collector with metering.config: grpc and metering.creds" $c.role) }}
{{- end }}
{{- end }}

{{- $hasReportsServer := and .Values.reportsServer.enabled (index .Values "reports-server") }}
{{- range include "kanon.installed" . | fromJsonArray }}
{{- $hasReportsServer = or $hasReportsServer (eq (get . "app.kubernetes.io/name") "reports-server") }}
{{- end }}
{{- if $hasReportsServer }}
{{- fail "reportsServer.enabled installs no server in this chart, so an upgrade would delete the one in this release. Move it to a release of its own first, remove the values under reports-server, and set crds.reportsServer.enabled" }}
{{- end }}

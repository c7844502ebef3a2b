{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "kanon.metadata" (dict "root" $ "component" "monitoring" "name" (include "kanon.prefix" $) "namespace" .namespace
  "labels" .additionalLabels "annotations" .additionalAnnotations) }}
{{- $alerts := $.Files.Get "monitoring/alerts.yaml" | replace "kyverno-svc" (include "kanon.service" $) | fromYaml }}
spec:
  groups:
    {{- concat $alerts.groups (.spec | default list) | toYaml | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.grafana }}
{{- if .enabled }}
{{- $panels := list }}
{{- range $i, $panel := $.Files.Get "monitoring/panels.yaml" | fromYamlArray }}
{{- $panels = append $panels (dict
  "id" (add1 $i) "type" "timeseries" "title" $panel.title
  "datasource" (dict "type" "prometheus" "uid" "${source}")
  "gridPos" (dict "w" 12 "h" 8 "x" (mul (mod $i 2) 12) "y" (mul (div $i 2) 8))
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit))
  "targets" (list (dict "refId" "A" "expr" $panel.expr "legendFormat" $panel.legend))) }}
{{- end }}
{{- $name := tpl .configMapName $ }}
{{- $object := dict "root" $ "component" "monitoring" "name" $name "namespace" .namespace }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kanon.metadata" (merge (pick . "labels" "annotations") $object) }}
data:
  kanon.json: {{ dict "uid" "kanon" "title" "Kanon" "schemaVersion" 39 "refresh" "1m" "panels" $panels
    "time" (dict "from" "now-6h" "to" "now")
    "templating" (dict "list" (list (dict "name" "source" "type" "datasource" "query" "prometheus"))) | toJson | quote }}
{{- with .grafanaDashboard }}
{{- if .create }}
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaDashboard
{{ include "kanon.metadata" $object }}
spec:
  configMapRef: {name: {{ quote $name }}, key: kanon.json}
  instanceSelector:
    matchLabels: {{ toJson .matchLabels }}
  {{- pick . "folder" "allowCrossNamespaceImport" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

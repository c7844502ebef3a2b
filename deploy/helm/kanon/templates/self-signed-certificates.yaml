{{- $admission := .Values.admissionController }}
{{- if and $admission.enabled $admission.createSelfSignedCert (not $admission.certManager.enabled) }}
{{- $namespace := include "kanon.namespace" . }}
{{- $secrets := dict }}
{{- /* New ones at each upgrade would fail handshakes until the API server trusts them. */}}
{{- range $part := list "ca" "pair" }}
  {{- $_ := set $secrets $part (lookup "v1" "Secret" $namespace (include "kanon.secretName" (list $ $part))).data }}
{{- end }}
{{- if not (and $secrets.ca $secrets.pair) }}
  {{- $service := include "kanon.service" . }}
  {{- $host := print $service "." $namespace }}
  {{- $authority := genCA (print "*." $namespace ".svc") 1024 }}
  {{- $serving := genSignedCert $service nil (list $service $host (print $host ".svc")) 1024 $authority }}
  {{- range $part, $pair := dict "ca" $authority "pair" $serving }}
    {{- $_ := set $secrets $part (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key)) }}
  {{- end }}
{{- end }}
{{- range $part, $data := $secrets }}
---
apiVersion: v1
kind: Secret
{{- /* The label lets the webhook renew them before they expire. */}}
{{ include "kanon.metadata" (dict "root" $ "component" "admission-controller" "name" (include "kanon.secretName" (list $ $part))
  "labels" (dict "cert.kyverno.io/managed-by" "kyverno")) }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}

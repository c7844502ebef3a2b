{{- $namespace := include "kanon.namespace" . }}
{{- range $c := include "kanon.controllers" . | fromJsonArray }}
{{- if $c.metering.secure }}
{{- $name := print $c.name "-metrics-tls" }}
{{- $algorithm := lower $c.metering.tlsKeyAlgorithm }}
{{- if not (has $algorithm (list "rsa" "ecdsa" "ed25519")) }}
{{- fail (printf "%sController.metering.tlsKeyAlgorithm must be RSA, ECDSA or Ed25519" $c.role) }}
{{- end }}
{{- /* Whoever scrapes may have pinned the certificate, so an upgrade keeps it. */}}
{{- $stored := lookup "v1" "Secret" $namespace $name }}
{{- $data := eq (dig "metadata" "annotations" "kanon.io/key-algorithm" $algorithm $stored) $algorithm | ternary $stored.data nil }}
{{- if not $data }}
  {{- $service := include "kanon.metricsService" (list $ $c) }}
  {{- $host := print $service "." $namespace }}
  {{- $authority := genCAWithKey (print $c.name "-metrics-ca") 3650 (genPrivateKey "ecdsa") }}
  {{- $pair := genSignedCertWithKey $service nil (list $service $host (print $host ".svc")) 3650 $authority (genPrivateKey $algorithm) }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "kanon.metadata" (dict "root" $ "component" (print $c.role "-controller") "name" $name
  "annotations" (dict "kanon.io/key-algorithm" $algorithm)) }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}

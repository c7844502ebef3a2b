{{- $admission := .Values.admissionController }}
{{- if and $admission.enabled $admission.certManager.enabled }}
{{- $settings := $admission.certManager }}
{{- $object := dict "root" . "component" "admission-controller" }}
{{- $host := print "kyverno-svc." (include "kanon.namespace" .) }}
{{- $key := dict "algorithm" $settings.algorithm }}
{{- if or (and (eq $settings.algorithm "RSA") (ge (int $settings.size) 2048)) (and (eq $settings.algorithm "ECDSA") (lt (int $settings.size) 2048)) }}
{{- $_ := set $key "size" $settings.size }}
{{- end }}
{{- if not $settings.issuerRef.name }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "kanon.metadata" (merge (dict "name" "kyverno-selfsigned") $object) }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "kanon.metadata" (merge (dict "name" "kyverno-ca") $object) }}
spec:
  isCA: true
  commonName: kyverno-ca
  secretName: {{ include "kanon.secretName" (list . "ca") }}
  {{- toYaml $settings.ca | nindent 2 }}
  {{- /* With the same key, a renewed CA still vouches for the serving certificate. */}}
  privateKey: {{ merge (dict "rotationPolicy" "Never") $key | toJson }}
  issuerRef: {{ $settings.issuerRef.name | empty | ternary (dict "kind" "Issuer" "name" "kyverno-selfsigned") $settings.issuerRef | toJson }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "kanon.metadata" (merge (dict "name" "kyverno-ca") $object) }}
spec:
  ca:
    secretName: {{ include "kanon.secretName" (list . "ca") }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "kanon.metadata" (merge (dict "name" "kyverno-svc") $object) }}
spec:
  secretName: {{ include "kanon.secretName" (list . "pair") }}
  dnsNames: [kyverno-svc, {{ $host }}, {{ $host }}.svc]
  {{- toYaml $settings.tls | nindent 2 }}
  privateKey: {{ toJson $key }}
  issuerRef: {kind: Issuer, name: kyverno-ca}
{{- end }}

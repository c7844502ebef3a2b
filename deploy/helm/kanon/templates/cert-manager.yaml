{{- $admission := .Values.admissionController }}
{{- if and $admission.enabled $admission.certManager.enabled }}
{{- $settings := $admission.certManager }}
{{- $object := dict "root" . "component" "admission-controller" }}
{{- $prefix := include "kanon.prefix" . }}
{{- $service := include "kanon.service" . }}
{{- $host := print $service "." (include "kanon.namespace" .) }}
{{- $issuer := deepCopy ($settings.issuerRef | default dict) }}
{{- if and (eq (toString $settings.createSelfSignedIssuer) "false") (not $issuer.name) }}
{{- fail "admissionController.certManager.createSelfSignedIssuer is false, so issuerRef.name must name an issuer" }}
{{- end }}
{{- /* Without a kind, cert-manager means an Issuer, and Kyverno's chart a ClusterIssuer. */}}
{{- if and $issuer.name (not $issuer.kind) }}
  {{- $isServed := .Capabilities.APIVersions.Has "cert-manager.io/v1/ClusterIssuer" }}
  {{- $isClusterWide := and $isServed (lookup "cert-manager.io/v1" "ClusterIssuer" "" $issuer.name)
    (not (lookup "cert-manager.io/v1" "Issuer" (include "kanon.namespace" .) $issuer.name)) }}
  {{- if or $isClusterWide (kindIs "bool" $settings.createSelfSignedIssuer) }}{{ $_ := set $issuer "kind" "ClusterIssuer" }}{{ end }}
{{- end }}
{{- $key := dict "algorithm" $settings.algorithm }}
{{- if or (and (eq $settings.algorithm "RSA") (ge (int $settings.size) 2048)) (and (eq $settings.algorithm "ECDSA") (lt (int $settings.size) 2048)) }}
{{- $_ := set $key "size" $settings.size }}
{{- end }}
{{- if not $issuer.name }}
{{- $issuer = dict "kind" "Issuer" "name" (print $prefix "-selfsigned") }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "kanon.metadata" (merge (dict "name" $issuer.name) $object) }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "kanon.metadata" (merge (dict "name" (print $prefix "-ca")) $object) }}
spec:
  isCA: true
  secretName: {{ include "kanon.secretName" (list . "ca") }}
  {{- merge (dict) $settings.ca (dict "commonName" (print $prefix "-ca")) | toYaml | nindent 2 }}
  {{- /* With the same key, a renewed CA still vouches for the serving certificate. */}}
  privateKey: {{ merge (dict "rotationPolicy" "Never") $key | toJson }}
  issuerRef: {{ toJson $issuer }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "kanon.metadata" (merge (dict "name" (print $prefix "-ca")) $object) }}
spec:
  ca:
    secretName: {{ include "kanon.secretName" (list . "ca") }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "kanon.metadata" (merge (dict "name" $service) $object) }}
spec:
  secretName: {{ include "kanon.secretName" (list . "pair") }}
  dnsNames: [{{ $service }}, {{ $host }}, {{ $host }}.svc]
  {{- toYaml $settings.tls | nindent 2 }}
  privateKey: {{ toJson $key }}
  issuerRef: {kind: Issuer, name: {{ $prefix }}-ca}
{{- end }}

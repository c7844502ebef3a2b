{{/* The keys of a dict whose values are true, joined by commas. */}}
{{- define "kanon.chosen" -}}
{{- $chosen := list -}}
{{- range $key, $on := . }}{{ if $on }}{{ $chosen = append $chosen $key }}{{ end }}{{ end -}}
{{- join "," $chosen -}}
{{- end -}}

{{/* Takes (list $ controller); yields its flags as a YAML map. */}}
{{- define "kanon.flags" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $c := last . -}}
{{- $f := $c.features -}}
v: {{ $f.logging.verbosity }}
loggingFormat: {{ $f.logging.format }}
maxAPICallResponseLength: {{ $f.globalContext.maxApiCallResponseLength | int64 }}
apiCallTimeout: {{ $f.globalContext.apiCallTimeout }}
disableMetrics: {{ $c.metering.disabled }}
otelConfig: {{ $c.metering.config }}
metricsPort: {{ $c.metering.port }}
{{- include "kanon.given" (dict "maxGlobalContextEntries" $f.globalContext.maxGlobalContextEntries "otelCollector" $c.metering.collector "transportCreds" $c.metering.creds) }}
{{- if $c.metering.secure }}
metricsCertDir: /var/run/secrets/kyverno/metrics
{{- end }}
{{- if $c.tracing.enabled }}
enableTracing: true
{{- include "kanon.given" (dict "tracingAddress" $c.tracing.address "tracingPort" $c.tracing.port "tracingCreds" $c.tracing.creds) }}
{{- end }}
enablePolicyException: {{ $f.policyExceptions.enabled }}
{{- include "kanon.given" (dict "exceptionNamespace" $f.policyExceptions.namespace) }}

{{- if ne $c.role "cleanup" }}
omitEvents: {{ join "," $f.omitEvents.eventTypes | quote }}
{{- /* Only the reports controller ever deletes what the others would write for it. */}}
enableReporting: {{ $values.reportsController.enabled | ternary (include "kanon.chosen" (omit $f.reporting "allowedResults")) "" | quote }}
{{- include "kanon.given" (dict
  "allowedResults" (include "kanon.chosen" $f.reporting.allowedResults)
  "allowInsecureRegistry" $f.registryClient.allowInsecure
  "enableTuf" $f.tuf.enabled "tufMirror" $f.tuf.mirror "tufRoot" $f.tuf.root "tufRootRaw" $f.tuf.rootRaw
  "tufRefreshInterval" (kindIs "invalid" $f.tuf.refreshInterval | ternary "" (toString $f.tuf.refreshInterval))
  "registryCredentialHelpers" (join "," $f.registryClient.credentialHelpers)
  "imagePullSecrets" (concat ($values.imagePullSecrets | default dict | keys | sortAlpha) ($values.existingImagePullSecrets | default list) | uniq | join ",")) }}
{{- end }}

{{- if eq $c.role "admission" }}
caSecretName: {{ include "kanon.secretName" (list $root "ca") }}
tlsSecretName: {{ include "kanon.secretName" (list $root "pair") }}
{{- if $c.certManager.enabled }}
disableCertManagerController: true
{{- else if not $c.createSelfSignedCert }}
tlsKeyAlgorithm: {{ $c.tlsKeyAlgorithm }}
{{- end }}
servicePort: {{ $c.service.port }}
webhookServerPort: {{ $c.webhookServer.port }}
{{- with $c.clientCertificate }}
{{- if ne (empty .caBundle) (empty .names) }}
{{- fail "admissionController.clientCertificate needs both caBundle and names" }}
{{- end }}
{{- include "kanon.given" (dict "clientCABundle" .caBundle "clientNames" (join "," .names)) }}
{{- end }}
{{- range $role := list "background" "cleanup" "reports" }}
{{- if (index $values (print $role "Controller")).enabled }}
{{ $role }}ServiceAccountName: system:serviceaccount:{{ include "kanon.namespace" $root }}:{{ include "kanon.account" (list $root $role) }}
{{- end }}
{{- end }}
admissionReports: {{ and $f.admissionReports.enabled $values.reportsController.enabled }}
maxAdmissionReports: {{ toJson $f.admissionReports.backPressureThreshold }}
autoUpdateWebhooks: {{ $f.autoUpdateWebhooks.enabled }}
forceFailurePolicyIgnore: {{ $f.forceFailurePolicyIgnore.enabled }}
generateValidatingAdmissionPolicy: {{ $f.generateValidatingAdmissionPolicy.enabled }}
{{- include "kanon.given" (dict
  "dumpPatches" $f.dumpPatches.enabled
  "dumpPayload" $f.dumpPayload.enabled
  "enforceNatively" $f.enforceNatively.enabled
  "excludeBootstrapResources" $f.excludeBootstrapResources.enabled
  "generateMutatingAdmissionPolicy" $f.generateMutatingAdmissionPolicy.enabled
  "protectManagedResources" $f.protectManagedResources.enabled) }}
{{- end }}

{{- if eq $c.role "cleanup" }}
{{- include "kanon.given" (dict
  "protectManagedResources" $f.protectManagedResources.enabled
  "ttlReconciliationInterval" $f.ttlController.reconciliationInterval) }}
{{- end }}

{{- if eq $c.role "reports" }}
admissionReports: {{ $f.admissionReports.enabled }}
aggregateReports: {{ $f.aggregateReports.enabled }}
policyReports: {{ $f.policyReports.enabled }}
validatingAdmissionPolicyReports: {{ $f.validatingAdmissionPolicyReports.enabled }}
backgroundScan: {{ $f.backgroundScan.enabled }}
backgroundScanInterval: {{ $f.backgroundScan.backgroundScanInterval }}
skipResourceFilters: {{ $f.backgroundScan.skipResourceFilters }}
{{- include "kanon.given" (dict
  "backgroundScanWorkers" $f.backgroundScan.backgroundScanWorkers
  "mutatingAdmissionPolicyReports" $f.mutatingAdmissionPolicyReports.enabled
  "openreportsEnabled" $values.openreports.enabled) }}
{{- end }}
{{- end -}}

{{/* Takes (list $ controller); yields its container's args as a YAML list. */}}
{{- define "kanon.args" -}}
{{- $flags := include "kanon.flags" . | fromYaml -}}
{{- with $flags.Error }}{{ fail . }}{{ end -}}
{{- range $name, $value := (last .).extraArgs }}{{ $_ := set $flags $name $value }}{{ end -}}
{{- range $name, $value := $flags }}
{{- if not (kindIs "invalid" $value) }}
{{- /* toJson keeps a large number out of exponent form. */}}
- {{ printf "--%s=%s" $name (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The values that are set and have no effect, as a JSON object of the reasons by path. */}}
{{- define "kanon.mootValues" -}}
{{- $found := dict -}}
{{- range $reason, $patterns := .Files.Get "moot-values.yaml" | fromYaml -}}
  {{- range $pattern := $patterns -}}
    {{- $paths := list $pattern -}}
    {{- range $role := list "admission" "background" "cleanup" "reports" -}}
      {{- $paths = append $paths (replace "*" $role $pattern) -}}
      {{- $paths = append $paths (regexReplaceAll "^features" $pattern (print $role "Controller.featuresOverride")) -}}
    {{- end -}}
    {{- range $path := uniq $paths -}}
      {{- $value := $.Values.AsMap -}}
      {{- range splitList "." $path }}{{ $value = index (kindIs "map" $value | ternary $value dict) . }}{{ end -}}
      {{- if not (kindIs "invalid" $value) }}{{ $_ := set $found $path $reason }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $c := include "kanon.controllers" . | fromJsonArray -}}
  {{- if include "kanon.kyvernoImage" (list $ $c) -}}
    {{- $_ := set $found (include "kanon.imageValue" $c) "Its registry, repository and tag name Kyverno's image, so Kanon's default runs" -}}
  {{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/*
Takes a controller's `image`. Yields "public" if that names one of Kyverno's images or versions at
Kyverno's own registries, "mirrored" if it does so elsewhere, and otherwise nothing.
*/}}
{{- define "kanon.kyvernoImage" -}}
{{- $repository := .repository | default "" | toString -}}
{{- $isPublicRegistry := has .registry (list "reg.kyverno.io" "ghcr.io") -}}
{{- $isItsRepository := regexMatch "(kyverno|kyverno[/-](background|cleanup|reports)-controller)$" $repository -}}
{{- $isItsVersion := regexMatch "^v1\\.[1-9][0-9]\\." (toString .tag) -}}
{{- if and (not (contains "kanon" $repository)) (or $isItsRepository $isItsVersion (and $isPublicRegistry (not $repository))) -}}
{{- $isPublic := and (or $isPublicRegistry (not .registry)) (regexMatch "^$|^((reg\\.kyverno|ghcr)\\.io/)?kyverno/[^/]+$" $repository) -}}
{{- $isPublic | ternary "public" "mirrored" -}}
{{- end -}}
{{- end -}}

{{/* Takes a controller; yields the path of its `image` in the values. */}}
{{- define "kanon.imageValue" -}}
{{ .role }}Controller{{ if eq .role "admission" }}.container{{ end }}.image
{{- end -}}

{{/* Takes (list $ controller); yields the reference of its image. */}}
{{- define "kanon.image" -}}
{{- $root := first . -}}
{{- $c := last . -}}
{{- $origin := include "kanon.kyvernoImage" $c.image -}}
{{- if eq $origin "mirrored" -}}
{{- fail (printf "%s names a copy of Kyverno's image. Copy %s to your registry too, and name that: set global.image.registry, and remove this value" (include "kanon.imageValue" $c) $c.binary) -}}
{{- end -}}
{{- $image := empty $origin | ternary $c.image dict -}}
{{- $registry := $image.registry | default $root.Values.global.image.registry -}}
{{- if and (has $registry (list "reg.kyverno.io" "ghcr.io")) (not $image.repository) -}}
{{- fail (printf "global.image.registry is %s, which has no %s. Remove the value, or name the registry and path of Kanon's images" $registry $c.binary) -}}
{{- end -}}
{{ list $registry ($image.repository | default $c.binary) | compact | join "/" }}:{{ $image.tag | default $root.Chart.AppVersion }}
{{- end -}}

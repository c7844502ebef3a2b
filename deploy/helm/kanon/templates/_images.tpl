{{/*
Takes (list $ controller). Yields "public" if its `image` names one of Kyverno's images or versions
and no registry of the user's, "mirrored" if it does so in such a registry, and otherwise nothing.
*/}}
{{- define "kanon.kyvernoImage" -}}
{{- $image := (last .).image -}}
{{- $public := list "reg.kyverno.io" "ghcr.io" -}}
{{- $repository := $image.repository | default "" | toString -}}
{{- $isItsRepository := regexMatch "(kyverno|kyverno[/-](background|cleanup|reports)-controller[^/]*)$" $repository -}}
{{- $isItsVersion := regexMatch "^v?1\\.[1-9][0-9]\\." (toString $image.tag) -}}
{{- $isItsRegistry := and (has $image.registry $public) (not $repository) -}}
{{- if and (not (contains "kanon" (print $image.registry $repository))) (or $isItsRepository $isItsVersion $isItsRegistry) -}}
{{- $registry := $image.registry | default (first .).Values.global.image.registry -}}
{{- $isMirror := and $registry (not (has $registry $public)) (or $image.registry $repository) (not (contains "kanon" $registry)) -}}
{{- $isPublicRepository := regexMatch "^$|^((reg\\.kyverno|ghcr)\\.io/)?kyverno/[^/]+$" $repository -}}
{{- and $isPublicRepository (not $isMirror) | ternary "public" "mirrored" -}}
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
{{- $origin := include "kanon.kyvernoImage" . -}}
{{- if eq $origin "mirrored" -}}
{{- fail (printf "%s names a copy of Kyverno's image. Copy %s to your registry too, and name that: set global.image.registry, and remove this value" (include "kanon.imageValue" $c) $c.binary) -}}
{{- end -}}
{{- $image := empty $origin | ternary $c.image dict -}}
{{- $registry := $image.registry | default $root.Values.global.image.registry -}}
{{- if and (has $registry (list "reg.kyverno.io" "ghcr.io")) (not $image.repository) -}}
{{- fail (printf "global.image.registry is %s, which has no %s. Remove the value, or name the registry and path of Kanon's images" $registry $c.binary) -}}
{{- end -}}
{{- $tag := $image.tag | default $root.Chart.AppVersion -}}
{{ list $registry ($image.repository | default $c.binary) | compact | join "/" }}:{{ kindIs "string" $tag | ternary $tag (toJson $tag) }}
{{- end -}}

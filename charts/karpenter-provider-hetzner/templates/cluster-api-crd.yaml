{{- /* Helm would install it for everyone if it were in crds/. */ -}}
{{- if and (include "hetzner.usesClusterAPI" .) (.Values.clusterAPI).installCRD -}}
{{- $crd := .Files.Get "cluster-api/crd.yaml" | fromYaml -}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") -}}
{{ toYaml $crd }}
{{- end }}

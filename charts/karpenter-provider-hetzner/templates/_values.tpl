{{/* A scalar as text. toString would spell 12345678 as 1.2345678e+07, and null as <nil>. */}}
{{- define "hetzner.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end -}}
{{- end -}}

{{- define "hetzner.textList" -}}
{{- $texts := list -}}
{{- range . }}{{ $texts = append $texts (include "hetzner.text" .) }}{{ end -}}
{{- toJson $texts -}}
{{- end -}}

{{- define "hetzner.textMap" -}}
{{- $texts := dict -}}
{{- range $key, $value := . -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $texts $key (include "hetzner.text" $value) }}{{ end -}}
{{- end -}}
{{- toYaml $texts -}}
{{- end -}}

{{/*
Takes the root, a flag's name and a default, and gives what the operator will see: the last such
flag, or else its variable in `env`. A valueFrom gives "valueFrom?", which passes no check.
*/}}
{{- define "hetzner.setting" -}}
{{- $root := index . 0 -}}
{{- $flag := index . 1 -}}
{{- $found := "" -}}
{{- range $root.Values.env -}}
  {{- if eq .name ($flag | upper | replace "-" "_") -}}
    {{- $found = include "hetzner.text" .value -}}
    {{- with .valueFrom -}}
      {{- $found = eq (toString (.fieldRef).fieldPath) "metadata.namespace" | ternary $root.Release.Namespace "valueFrom?" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $previous := "" -}}
{{- range concat ($root.Values.command | default list) ($root.Values.args | default list) -}}
  {{- $word := include "hetzner.text" . -}}
  {{- if regexMatch (printf "^--?%s$" $flag) $previous -}}
    {{- $found = $word -}}
  {{- else if regexMatch (printf "^--?%s=" $flag) $word -}}
    {{- $found = (splitn "=" 2 $word)._1 -}}
  {{- end -}}
  {{- $previous = $word -}}
{{- end -}}
{{- $found | replace "$(POD_NAMESPACE)" $root.Release.Namespace | default (include "hetzner.text" (index . 2)) -}}
{{- end -}}

{{/* The same for every release and for the Go provider, so that only one of them acts. */}}
{{- define "hetzner.leaseName" -}}
{{- include "hetzner.setting" (list . "leader-election-name" "karpenter-leader-election") -}}
{{- end -}}

{{- define "hetzner.leaseNamespace" -}}
{{- include "hetzner.setting" (list . "leader-election-namespace" .Release.Namespace) -}}
{{- end -}}

{{- define "hetzner.metricsPort" -}}
{{- include "hetzner.setting" (list . "metrics-port" (.Values.metrics).port) -}}
{{- end -}}

{{- define "hetzner.healthPort" -}}
{{- include "hetzner.setting" (list . "health-probe-port" (.Values.healthProbe).port) -}}
{{- end -}}

{{- define "hetzner.gates" -}}
{{- $on := list -}}
{{- range $name, $isOn := .Values.featureGates }}{{ if $isOn }}{{ $on = append $on (printf "%s=true" $name) }}{{ end }}{{ end -}}
{{- join "," $on -}}
{{- end -}}

{{/* Takes the root and a gate's name. Gives "true" if the operator will, or may, see that gate on. */}}
{{- define "hetzner.hasGate" -}}
{{- $root := index . 0 -}}
{{- $gates := include "hetzner.setting" (list $root "feature-gates" (include "hetzner.gates" $root)) -}}
{{- if or (eq $gates "valueFrom?") (regexMatch (printf `%s\s*=\s*[tT1]` (index . 1)) $gates) }}true{{ end -}}
{{- end -}}

{{/* "true" if nodes come from Cluster API. */}}
{{- define "hetzner.usesClusterAPI" -}}
{{- if eq (toString .Values.cloudProvider) "cluster-api" }}true{{ end -}}
{{- end -}}

{{/* The name of the Secret with the management cluster's kubeconfig, if that is another cluster. */}}
{{- define "hetzner.managementSecret" -}}
{{- if include "hetzner.usesClusterAPI" . }}{{ include "hetzner.text" ((.Values.clusterAPI).kubeconfigSecretRef).name }}{{ end -}}
{{- end -}}

{{/* "file" or "variable", or nothing if `env` brings the token or none is needed. */}}
{{- define "hetzner.tokenSource" -}}
{{- $source := (.Values.auth).mountAsFile | default false | ternary "file" "variable" -}}
{{- range .Values.env -}}
{{- if has .name (list "HCLOUD_TOKEN" "HCLOUD_TOKEN_FILE") }}{{ $source = "" }}{{ end -}}
{{- end -}}
{{- if not (include "hetzner.usesClusterAPI" .) }}{{ $source }}{{ end -}}
{{- end -}}

{{- define "hetzner.secretNamespaces" -}}
{{- $listed := include "hetzner.textList" .Values.secretNamespaces | fromJsonArray -}}
{{- prepend $listed .Release.Namespace | compact | uniq | toJson -}}
{{- end -}}

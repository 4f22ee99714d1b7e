{{- /* Renders nothing. The other templates put up with missing values, so that these messages are seen. */ -}}

{{- if not (and (hasKey .Values "avoidManagedNodes") (hasKey .Values "tolerateControlPlane")) -}}
  {{- fail "this chart's defaults for avoidManagedNodes or tolerateControlPlane are missing, as happens with --reuse-values from the Go provider's chart: use --reset-then-reuse-values, or pass your values with -f" -}}
{{- end -}}

{{- $cluster := include "hetzner.text" .Values.clusterName | trim -}}
{{- if not $cluster -}}
  {{- fail "clusterName is required: set it to a name that no other cluster in the Hetzner project has" -}}
{{- else if not (regexMatch "^[a-zA-Z0-9]([a-zA-Z0-9._-]{0,61}[a-zA-Z0-9])?$" $cluster) -}}
  {{- fail (printf "clusterName %q is not valid: use up to 63 letters, digits, '.', '_' and '-', with a letter or digit at each end" $cluster) -}}
{{- end -}}

{{- if include "hetzner.usesClusterAPI" . -}}
  {{- if not (.Values.clusterAPI).namespace -}}
    {{- fail "clusterAPI.namespace is required: set it to the namespace of the Cluster" -}}
  {{- else if or .Values.shadow (.Values.bootstrapTokens).enabled -}}
    {{- fail "shadow and bootstrapTokens.enabled need cloudProvider: hetzner" -}}
  {{- end -}}
{{- end -}}

{{- if not (.Values.image).repository -}}
  {{- fail "image.repository is required" -}}
{{- end -}}

{{- $secret := include "hetzner.textMap" (.Values.auth).secretRef | fromYaml -}}
{{- if and (include "hetzner.tokenSource" .) (not (and $secret.name $secret.key)) -}}
  {{- fail "auth.secretRef needs the name and key of the Secret with the Hetzner token" -}}
{{- end -}}

{{- $replicas := include "hetzner.text" .Values.replicas -}}
{{- if not (regexMatch "^(0|[1-9][0-9]{0,5})$" $replicas) -}}
  {{- fail (printf "replicas must be a whole number from 0 to 999999, not %q" $replicas) -}}
{{- end -}}

{{- if (.Values.podDisruptionBudget).enabled -}}
  {{- $least := include "hetzner.text" .Values.podDisruptionBudget.minAvailable -}}
  {{- $most := include "hetzner.text" .Values.podDisruptionBudget.maxUnavailable -}}
  {{- if and $least $most -}}
    {{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" -}}
  {{- end -}}
  {{- range $key, $count := dict "minAvailable" $least "maxUnavailable" $most -}}
    {{- if not (regexMatch "^([1-9][0-9]{0,5})?$" $count) -}}
      {{- fail (printf "podDisruptionBudget.%s must be a whole number from 1 to 999999, not %q" $key $count) -}}
    {{- end -}}
  {{- end -}}
  {{- if and $least (ge (atoi $least) (atoi $replicas)) -}}
    {{- fail (printf "podDisruptionBudget.minAvailable must be less than replicas (%s), or the operator's node could never be drained" $replicas) -}}
  {{- end -}}
{{- end -}}

{{- $metrics := include "hetzner.metricsPort" . -}}
{{- $health := include "hetzner.healthPort" . -}}
{{- range $key, $port := dict "metrics.port" $metrics "healthProbe.port" $health -}}
  {{- if not (and (regexMatch "^[1-9][0-9]{0,4}$" $port) (le (atoi $port) 65535)) -}}
    {{- fail (printf "%s, or what replaces it in args or env, must be a number from 1 to 65535, not %q" $key $port) -}}
  {{- end -}}
{{- end -}}
{{- if eq $metrics $health -}}
  {{- fail "metrics.port and healthProbe.port must differ" -}}
{{- end -}}

{{- range list (include "hetzner.leaseName" .) (include "hetzner.leaseNamespace" .) -}}
  {{- if not (regexMatch "^[a-z0-9][a-z0-9.-]*$" .) -}}
    {{- fail (printf "the chart grants rights to the leader's Lease, so args or env must give its name and namespace as plain names, not %q" .) -}}
  {{- end -}}
{{- end -}}

{{- define "hetzner.image" -}}
{{- $image := .Values.image | default dict -}}
{{- $image.repository }}:{{ include "hetzner.text" $image.tag | default .Chart.AppVersion -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{- define "hetzner.env" -}}
{{- $settings := dict
  "CLUSTER_NAME" (include "hetzner.text" .Values.clusterName | trim)
  "METRICS_PORT" (include "hetzner.metricsPort" .)
  "HEALTH_PROBE_PORT" (include "hetzner.healthPort" .)
  "POD_NAMESPACE" .Release.Namespace
  "LEADER_ELECTION_NAMESPACE" .Release.Namespace
  "HCLOUD_API_TIMEOUT" (.Values.hcloud).apiTimeout
  "ORPHAN_GC_ENABLED" (.Values.orphanGC).enabled
  "ORPHAN_GC_GRACE_PERIOD" (.Values.orphanGC).gracePeriod
  "TAKEOVER_GRACE" .Values.takeoverGrace
  "FEATURE_GATES" (include "hetzner.gates" .)
  "CLUSTER_SERVER_LIMIT" (.Values.clusterLimits).servers
  "CLUSTER_MONTHLY_LIMIT" (.Values.clusterLimits).monthlyCost
  "SCHEDULER_CONFIG" (.Values.schedulerConfig | default nil)
  "SURGE" ((.Values.surge).enabled | default nil)
  "SHADOW" (.Values.shadow | default nil)
  "LOG_LEVEL" .Values.logLevel
-}}
{{- if include "hetzner.usesClusterAPI" . -}}
  {{- $_ := unset $settings "HCLOUD_API_TIMEOUT" -}}
  {{- $_ := set $settings "CLOUD_PROVIDER" "cluster-api" -}}
  {{- $_ := set $settings "CLUSTER_API_NAMESPACE" (.Values.clusterAPI).namespace -}}
{{- end -}}
{{- if include "hetzner.managementSecret" . -}}
  {{- $_ := set $settings "CLUSTER_API_KUBECONFIG" "/var/run/secrets/cluster-api/kubeconfig" -}}
{{- end -}}
{{- $entries := list -}}
{{- range $name, $value := $settings -}}
  {{- with include "hetzner.text" $value }}{{ $entries = append $entries (dict "name" $name "value" .) }}{{ end -}}
{{- end -}}
{{- $source := include "hetzner.tokenSource" . -}}
{{- if eq $source "file" -}}
  {{- $entries = append $entries (dict "name" "HCLOUD_TOKEN_FILE" "value" "/var/run/secrets/hcloud/token") -}}
{{- else if eq $source "variable" -}}
  {{- $secret := include "hetzner.textMap" (.Values.auth).secretRef | fromYaml -}}
  {{- $entries = append $entries (dict "name" "HCLOUD_TOKEN" "valueFrom" (dict "secretKeyRef" $secret)) -}}
{{- end -}}
{{- range .Values.env -}}
  {{- $entry := dict "name" .name "value" (include "hetzner.text" .value) -}}
  {{- $entries = append $entries (hasKey . "valueFrom" | ternary (omit . "value") $entry) -}}
{{- end -}}
{{- /* The last of each name stays. The order matters to $(NAME) references. */ -}}
{{- $last := dict -}}
{{- range $position, $entry := $entries }}{{ $_ := set $last $entry.name $position }}{{ end -}}
{{- $kept := list -}}
{{- range $position, $entry := $entries -}}
  {{- if eq (get $last $entry.name) $position }}{{ $kept = append $kept $entry }}{{ end -}}
{{- end -}}
{{- toYaml $kept -}}
{{- end -}}

{{- define "hetzner.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- $nodes := $affinity.nodeAffinity | default dict -}}
{{- $key := "karpenter.sh/nodepool" -}}
{{- $selector := include "hetzner.textMap" .Values.nodeSelector | fromYaml -}}
{{- $isNamed := or (hasKey $selector $key) (contains (printf `"key":%q` $key) (toJson $nodes)) -}}
{{- if and .Values.avoidManagedNodes (not $isNamed) -}}
  {{- $required := $nodes.requiredDuringSchedulingIgnoredDuringExecution | default dict -}}
  {{- $terms := $required.nodeSelectorTerms | default (list dict) -}}
  {{- /* Terms are alternatives, so each needs it. */ -}}
  {{- range $terms -}}
    {{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) (dict "key" $key "operator" "DoesNotExist")) -}}
  {{- end -}}
  {{- $_ := set $nodes "requiredDuringSchedulingIgnoredDuringExecution" (set $required "nodeSelectorTerms" $terms) -}}
  {{- $_ := set $affinity "nodeAffinity" $nodes -}}
{{- end -}}
{{- if not $affinity.podAntiAffinity -}}
  {{- $replicas := dict "matchLabels" (include "hetzner.selector" . | fromYaml) -}}
  {{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $replicas) -}}
  {{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart)) -}}
{{- end -}}
{{- toYaml $affinity -}}
{{- end -}}

{{- define "hetzner.tolerations" -}}
{{- $all := .Values.tolerations | default list -}}
{{- if .Values.tolerateControlPlane -}}
  {{- range list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" "node-role.kubernetes.io/etcd" "CriticalAddonsOnly" -}}
    {{- $all = append $all (dict "key" . "operator" "Exists") -}}
  {{- end -}}
{{- end -}}
{{- with $all }}{{ uniq . | toYaml }}{{ end -}}
{{- end -}}

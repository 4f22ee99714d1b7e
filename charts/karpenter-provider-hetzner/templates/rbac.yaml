{{- $name := include "hetzner.globalName" . -}}
{{- $usesClusterAPI := include "hetzner.usesClusterAPI" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
rules:
{{- if .Values.shadow }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: [list, watch]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
{{- else }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodepools/status], verbs: [patch]}
  # For owner references that block deletion.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/finalizers, nodepools/finalizers], verbs: [update]}
  {{- if $usesClusterAPI }}
  - {apiGroups: [karpenter.cluster.x-k8s.io], resources: [clusterapinodeclasses], verbs: [list, watch, patch]}
  - {apiGroups: [karpenter.cluster.x-k8s.io], resources: [clusterapinodeclasses/status], verbs: [patch]}
  {{- else }}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses], verbs: [list, watch, patch]}
  - {apiGroups: [karpenter.hetzner.cloud], resources: [hcloudnodeclasses/status], verbs: [patch]}
  {{- end }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  # For nominations.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  {{- if not $usesClusterAPI }}
  # To notice outdated CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hcloudnodeclasses.karpenter.hetzner.cloud, nodeclaims.karpenter.sh, nodepools.karpenter.sh]
    verbs: [get]
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "hetzner.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
{{ include "hetzner.subjects" . }}
{{- if not .Values.shadow }}
{{- if $usesClusterAPI }}
{{- if not (include "hetzner.managementSecret" .) }}
---
{{ include "hetzner.boundRole" (list . "machines" (include "hetzner.text" (.Values.clusterAPI).namespace)) }}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters, machinedeployments], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, create, patch, delete]}
  - {apiGroups: [bootstrap.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [list, create]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: ["*"], verbs: [list]}
{{- end }}
{{- else }}
{{- range include "hetzner.secretNamespaces" . | fromJsonArray }}
---
{{ include "hetzner.boundRole" (list $ "secrets" .) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    {{- with include "hetzner.textList" $.Values.secretNames | fromJsonArray | compact }}
    resourceNames: {{ uniq . | toJson }}
    {{- end }}
    verbs: [get]
{{- end }}
---
{{ include "hetzner.boundRole" (list . "cluster-info" "kube-public") }}
rules:
  # For spec.bootstrap: the cluster's CA and address.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info, kube-root-ca.crt], verbs: [get]}
{{- end }}
---
{{ include "hetzner.boundRole" (list . "lease" (include "hetzner.leaseNamespace" .)) }}
rules:
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "hetzner.leaseName" . | quote }}], verbs: [get, update]}
{{- end }}

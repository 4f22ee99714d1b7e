# A Prometheus rule file. Only the replica that leads exports karpenter_cluster_hourly_cost.
groups:
  - name: karpenter-hetzner
    rules:
      - alert: KarpenterNoLeader
        expr: absent(karpenter_cluster_hourly_cost)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads, so no node is bought or removed
          description: See "No replica leads" in the operator's docs/troubleshooting.md.
      - alert: KarpenterTokenRefused
        expr: sum without (method, route) (increase(karpenter_hetzner_hcloud_requests_total{code="401"}[10m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Hetzner refuses the token
          description: See "Hetzner refuses requests" in the operator's docs/troubleshooting.md.
      - alert: KarpenterPodsUnschedulable
        expr: karpenter_scheduler_unschedulable_pods_count > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No node can be launched for {{ $value }} pods"
          description: See "A pod stays pending" in the operator's docs/troubleshooting.md.
      - alert: KarpenterOrdersFailing
        expr: >-
          increase(karpenter_hetzner_server_create_total{result="error"}[15m]) > 0
          unless ignoring (result) increase(karpenter_hetzner_server_create_total{result="success"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Every order for a server fails
          description: See "Hetzner refuses requests" in the operator's docs/troubleshooting.md.
      - alert: KarpenterPoolNotReady
        expr: operator_nodepool_status_condition_count{type="Ready", status!="True"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.name }} cannot launch nodes"
          description: See "A pool or class is not ready" in the operator's docs/troubleshooting.md.
      - alert: KarpenterNodesDoNotJoin
        expr: operator_nodepool_status_condition_count{type="NodeRegistrationHealthy", status="False"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Servers of the pool {{ $labels.name }} are paid for and do not join"
          description: See "Servers do not join" in the operator's docs/troubleshooting.md.
      - alert: KarpenterRolloutHalted
        expr: operator_nodepool_status_condition_count{type="RolloutHealthy", status="False"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Drifted nodes of the pool {{ $labels.name }} are not being replaced"
          description: See "A node is not removed" in the operator's docs/troubleshooting.md.
      - alert: KarpenterNodeStuckDeleting
        expr: operator_nodeclaim_termination_current_time_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} was deleted over an hour ago and is still there"
          description: See "A node does not finish deleting" in the operator's docs/troubleshooting.md.
      - alert: KarpenterRequestBudgetLow
        expr: >-
          karpenter_hetzner_hcloud_ratelimit_remaining <= karpenter_hetzner_hcloud_ratelimit_reserved
          and karpenter_cluster_hourly_cost
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The project's Hetzner requests are nearly used up, so the operator is slow
          description: See "Hetzner refuses requests" in the operator's docs/troubleshooting.md.
      - alert: KarpenterCRDOutdated
        expr: max without (instance, pod) (operator_crd_outdated) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The CRD {{ $labels.name }} is older than the operator"
          description: See "The CRDs are outdated" in the operator's docs/troubleshooting.md.
      - alert: KarpenterStockOutPremium
        expr: karpenter_cluster_hourly_stock_out_premium > 0.2 * karpenter_cluster_hourly_cost
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Stock-outs cause over a fifth of the bill
          description: See "The cluster costs more than it should" in the operator's docs/troubleshooting.md.
      - alert: KarpenterCostGap
        expr: >-
          karpenter_cluster_cost_gap_ratio > 0.5
          and karpenter_cluster_hourly_cost - karpenter_cluster_hourly_cost_lower_bound - karpenter_cluster_hourly_stock_out_premium > 0.1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: The nodes cost over half as much again as their pods need
          description: See "The cluster costs more than it should" in the operator's docs/troubleshooting.md.

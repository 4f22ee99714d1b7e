# For `promtool test rules`: one cluster where all is well, and one where nothing is.
rule_files: [../../charts/karpenter-provider-hetzner/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, with stock-outs and a standby whose reading is old
    interval: 1m
    input_series:
      - {series: 'karpenter_cluster_hourly_cost{pod="a"}', values: 1x1500}
      - {series: 'karpenter_cluster_hourly_cost_lower_bound{pod="a"}', values: 0.8x1500}
      - {series: 'karpenter_cluster_cost_gap_ratio{pod="a"}', values: 0.25x1500}
      - {series: 'karpenter_cluster_hourly_stock_out_premium{pod="a"}', values: 0.1x1500}
      - {series: 'karpenter_scheduler_unschedulable_pods_count{pod="a"}', values: 0x1500}
      - {series: 'karpenter_hetzner_server_create_total{pod="a", result="error"}', values: 0+1x1500}
      - {series: 'karpenter_hetzner_server_create_total{pod="a", result="success"}', values: 0+1x1500}
      - {series: 'karpenter_hetzner_hcloud_requests_total{pod="a", code="200"}', values: 0+1x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_remaining{pod="a"}', values: 3500x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_reserved{pod="a"}', values: 900x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_remaining{pod="b"}', values: 10x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_reserved{pod="b"}', values: 900x1500}
      - {series: 'operator_nodepool_status_condition_count{type="Ready", status="True"}', values: 1x1500}
      - {series: 'operator_nodepool_status_condition_count{type="NodeRegistrationHealthy", status="Unknown"}', values: 1x1500}
      - {series: operator_nodeclaim_termination_current_time_seconds, values: 60x1500}
      - {series: operator_crd_outdated, values: 0x1500}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25h, exp_samples: []}

  - name: broken
    interval: 1m
    input_series:
      - {series: 'karpenter_cluster_hourly_cost{pod="a"}', values: 1x1500}
      - {series: 'karpenter_cluster_hourly_cost_lower_bound{pod="a"}', values: 0.4x1500}
      - {series: 'karpenter_cluster_cost_gap_ratio{pod="a"}', values: 1.5x1500}
      - {series: 'karpenter_cluster_hourly_stock_out_premium{pod="a"}', values: 0.3x1500}
      - {series: 'karpenter_scheduler_unschedulable_pods_count{pod="a"}', values: 2x1500}
      - {series: 'karpenter_hetzner_server_create_total{pod="a", result="error"}', values: 0+1x1500}
      - {series: 'karpenter_hetzner_server_create_total{pod="a", result="success"}', values: 0x1500}
      - {series: 'karpenter_hetzner_hcloud_requests_total{pod="a", code="401"}', values: 0+1x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_remaining{pod="a"}', values: 800x1500}
      - {series: 'karpenter_hetzner_hcloud_ratelimit_reserved{pod="a"}', values: 900x1500}
      - {series: 'operator_nodepool_status_condition_count{type="Ready", status="False"}', values: 1x1500}
      - {series: 'operator_nodepool_status_condition_count{type="NodeRegistrationHealthy", status="False"}', values: 1x1500}
      - {series: 'operator_nodepool_status_condition_count{type="RolloutHealthy", status="False"}', values: 1x1500}
      - {series: operator_nodeclaim_termination_current_time_seconds, values: 0+60x1500}
      - {series: operator_crd_outdated, values: 1x1500}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing", alertname!="KarpenterNoLeader"}))
        eval_time: 25h
        exp_samples: [{value: 11}]
      - expr: count by (alertname) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 26h
        exp_samples: [{labels: '{alertname="KarpenterNoLeader"}', value: 1}]

//! Every metric of the control loops, under Karpenter's names where it has them.

use operator_runtime::metrics::USUAL_BUCKETS;

const HOUR: f64 = 3600.0;
const LIFETIMES: &[f64] = &[
    HOUR / 4.0,
    HOUR / 2.0,
    HOUR,
    2.0 * HOUR,
    6.0 * HOUR,
    12.0 * HOUR,
    24.0 * HOUR,
    72.0 * HOUR,
    168.0 * HOUR,
    360.0 * HOUR,
    720.0 * HOUR,
];

operator_runtime::families! {
    BUILD: Gauge "karpenter_build_info" ["version", "commit"] "Always 1";

    COST: Gauge "karpenter_cluster_hourly_cost" []
        "What the nodes of all pools cost an hour";
    LOWER_BOUND: Gauge "karpenter_cluster_hourly_cost_lower_bound" []
        "The least that new nodes for the same pods could cost, with everything in stock";
    GAP: Gauge "karpenter_cluster_cost_gap_ratio" []
        "By what part of that bound the nodes are dearer";
    PREMIUM: Gauge "karpenter_cluster_hourly_stock_out_premium" []
        "The part of the cost that only restocking could save";
    UTILIZATION: Gauge "karpenter_cluster_utilization_percent" ["resource_type"]
        "What pods request of all that the Nodes can allocate";
    NODE_COUNT: Gauge "karpenter_cluster_state_node_count" []
        "Nodes, and NodeClaims that have none yet";
    SYNCED: Gauge "karpenter_cluster_state_synced" []
        "1 once this replica has listed the cluster";
    UNSYNCED: Gauge "karpenter_cluster_state_unsynced_time_seconds" []
        "How long it has been waiting for that";

    POOL_COST: Gauge "karpenter_nodepools_cost_total" ["nodepool"]
        "What the nodes of a pool cost an hour";
    POOL_LIMIT: Gauge "karpenter_nodepools_limit" ["nodepool", "resource_type"]
        "The limits of a pool";
    POOL_USAGE: Gauge "karpenter_nodepools_usage" ["nodepool", "resource_type"]
        "The capacity of its nodes, which counts against them";
    ALLOWED: Gauge "karpenter_nodepools_allowed_disruptions" ["nodepool", "reason"]
        "How many more nodes its budgets allow to be disrupted";
    CONSUMING: Gauge "karpenter_nodepools_nodes_consuming_budgets" ["nodepool", "reason"]
        "Its nodes that are being moved or drained, or are not Ready";

    CLAIMS_CREATED: Counter "karpenter_nodeclaims_created_total" ["nodepool", "reason", "min_values_relaxed"]
        "NodeClaims created";
    CLAIMS_DISRUPTED: Counter "karpenter_nodeclaims_disrupted_total" ["nodepool", "capacity_type", "reason"]
        "NodeClaims that the operator has deleted";
    UNHEALTHY: Counter "karpenter_nodeclaims_unhealthy_disrupted_total" ["condition", "nodepool", "capacity_type", "image_id"]
        "Those of them that repair has deleted";
    RESETS: Counter "karpenter_nodeclaims_reset_total" ["nodepool"] "Servers that repair has tried to reset";
    CLAIMS_TERMINATED: Counter "karpenter_nodeclaims_terminated_total" ["nodepool", "capacity_type", "zone"]
        "NodeClaims that have gone";
    CLAIM_TERMINATION: Histogram(USUAL_BUCKETS) "karpenter_nodeclaims_termination_duration_seconds" ["nodepool"]
        "From deleting a NodeClaim until it has gone";
    MACHINE_TERMINATION: Histogram(USUAL_BUCKETS) "karpenter_nodeclaims_instance_termination_duration_seconds" ["nodepool"]
        "From deleting a server until it has gone";

    NODES_CREATED: Counter "karpenter_nodes_created_total" ["nodepool", "zone"] "Nodes that have registered";
    NODES_DRAINED: Counter "karpenter_nodes_drained_total" ["nodepool"] "Nodes that have been drained";
    NODES_TERMINATED: Counter "karpenter_nodes_terminated_total" ["nodepool", "zone"] "Nodes that have gone";
    NODE_TERMINATION: Summary "karpenter_nodes_termination_duration_seconds" ["nodepool"]
        "From deleting a Node until it has gone";
    NODE_LIFETIME: Histogram(LIFETIMES) "karpenter_nodes_lifetime_duration_seconds" ["nodepool"]
        "The age at which Nodes have gone";
    NODE_AGE: Gauge "karpenter_nodes_current_lifetime_seconds" ["node_name", "phase", "managed"]
        "The age of a Node";
    ALLOCATABLE: Gauge "karpenter_nodes_allocatable" ["node_name", "phase", "managed", "resource_type"]
        "What a Node has for pods";
    OVERHEAD: Gauge "karpenter_nodes_system_overhead" ["node_name", "phase", "managed", "resource_type"]
        "The rest of its capacity";
    POD_REQUESTS: Gauge "karpenter_nodes_total_pod_requests" ["node_name", "phase", "managed", "resource_type"]
        "The requests of all its pods";
    POD_LIMITS: Gauge "karpenter_nodes_total_pod_limits" ["node_name", "phase", "managed", "resource_type"]
        "The limits of all its pods";
    DAEMON_REQUESTS: Gauge "karpenter_nodes_total_daemon_requests" ["node_name", "phase", "managed", "resource_type"]
        "The requests of its DaemonSets' pods";
    DAEMON_LIMITS: Gauge "karpenter_nodes_total_daemon_limits" ["node_name", "phase", "managed", "resource_type"]
        "The limits of its DaemonSets' pods";

    POD_STATE: Gauge "karpenter_pods_state"
        ["name", "namespace", "owner", "node", "scheduled", "nodepool", "zone", "arch", "capacity_type", "instance_type", "phase", "ready", "managed"]
        "1 for each pod that takes room on a Node or is unschedulable";
    UNBOUND: Gauge "karpenter_pods_unbound_time_seconds" ["name", "namespace"]
        "The age of a pod that has no Node";
    UNSTARTED: Gauge "karpenter_pods_unstarted_time_seconds" ["name", "namespace"]
        "The age of a pod that has not been Ready yet";
    UNDECIDED: Gauge "karpenter_pods_provisioning_scheduling_undecided_time_seconds" ["name", "namespace"]
        "How long an unschedulable pod has waited for a plan";
    PLANNED_UNBOUND: Gauge "karpenter_pods_provisioning_unbound_time_seconds" ["name", "namespace"]
        "How long a pod has had a place in a plan, and no Node";
    PLANNED_UNSTARTED: Gauge "karpenter_pods_provisioning_unstarted_time_seconds" ["name", "namespace"]
        "How long a pod has had a place in a plan, and not been Ready";
    TO_DECISION: Histogram(USUAL_BUCKETS) "karpenter_pods_scheduling_decision_duration_seconds" []
        "From a pod's being unschedulable to its first plan";
    TO_BOUND: Histogram(USUAL_BUCKETS) "karpenter_pods_bound_duration_seconds" []
        "From a pod's creation until it has a Node";
    TO_STARTED: Summary "karpenter_pods_startup_duration_seconds" []
        "From a pod's creation until it is Ready";
    PLANNED_TO_BOUND: Histogram(USUAL_BUCKETS) "karpenter_pods_provisioning_bound_duration_seconds" []
        "From a pod's place in a plan until it has a Node";
    PLANNED_TO_STARTED: Histogram(USUAL_BUCKETS) "karpenter_pods_provisioning_startup_duration_seconds" []
        "From a pod's place in a plan until it is Ready";
    EVICTIONS: Counter "karpenter_pods_eviction_requests_total" ["code"]
        "Requests to evict a pod from a node that is going, by HTTP status";
    PODS_DRAINED: Counter "karpenter_pods_drained_total" ["reason"] "Those that succeeded";

    PLANNING: Histogram(USUAL_BUCKETS) "karpenter_scheduler_scheduling_duration_seconds" ["controller"]
        "The time of a plan for pending pods";
    UNSCHEDULABLE: Gauge "karpenter_scheduler_unschedulable_pods_count" ["controller"]
        "The pods that the last plan had no node for";
    IGNORED: Gauge "karpenter_scheduler_ignored_pods_count" []
        "Those of them that cannot be planned at all, as with a missing volume";

    DECISIONS: Counter "karpenter_voluntary_disruption_decisions_total" ["decision", "reason", "consolidation_type"]
        "Nodes whose move has begun";
    POOL_DECISIONS: Counter "karpenter_voluntary_disruption_decisions_by_nodepool_total"
        ["decision", "reason", "consolidation_type", "nodepool"]
        "The same for each pool";
    CONSOLIDATIONS: Counter "karpenter_consolidation_moves_total" ["decision", "nodepool", "policy"]
        "Those that are moved for price. The decision is always approved";
    INVALIDATED: Counter "karpenter_voluntary_disruption_failed_validations_total" ["consolidation_type"]
        "Nodes whose move did not begin, as a fresh look spoke against it";
    CALLED_OFF: Counter "karpenter_voluntary_disruption_queue_failures_total" ["decision", "reason", "consolidation_type"]
        "Nodes whose move was called off";
    SEARCHING: Histogram(USUAL_BUCKETS) "karpenter_voluntary_disruption_decision_evaluation_duration_seconds"
        ["reason", "consolidation_type"]
        "The time of a search for a cheaper fleet";
    ELIGIBLE: Gauge "karpenter_voluntary_disruption_eligible_nodes" ["reason"]
        "Running nodes that their pools' policies and their pods allow to be disrupted";

    CLAIM_CONDITION: Gauge "operator_nodeclaim_status_condition_count" ["name", "type", "status", "reason", "karpenter_sh_nodepool"]
        "1 for each condition of a NodeClaim";
    CLAIM_CONDITION_AGE: Gauge "operator_nodeclaim_status_condition_current_status_seconds"
        ["name", "type", "status", "reason", "karpenter_sh_nodepool"]
        "How long it has had that status";
    CLAIM_DELETED_FOR: Gauge "operator_nodeclaim_termination_current_time_seconds" ["name", "karpenter_sh_nodepool"]
        "How long ago a NodeClaim that is still there was deleted";
    POOL_CONDITION: Gauge "operator_nodepool_status_condition_count" ["name", "type", "status", "reason"]
        "1 for each condition of a NodePool";
    POOL_CONDITION_AGE: Gauge "operator_nodepool_status_condition_current_status_seconds" ["name", "type", "status", "reason"]
        "How long it has had that status";
}

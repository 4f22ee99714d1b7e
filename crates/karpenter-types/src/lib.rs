//! The NodePool and NodeClaim resources of karpenter.sh/v1.

//! Whether the operator's account has its rights. It reads the roles, as asking the API server would be a write.

use cluster_api_provider::ClusterRef;
use controllers::{Extra, Features};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::EnvVar;
use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodeclass_types::Distribution;

use super::cluster::Cluster;
use super::{Findings, Status};
use crate::cluster::describe;
use crate::text::some_of;
use crate::{InputError, Provider};

/// Across the cluster: a group, resources and verbs.
const NEEDED: [(&str, &str, &str); 14] = [
    ("karpenter.sh", "nodeclaims", "get list watch create patch delete"),
    ("karpenter.sh", "nodepools", "list watch patch"),
    ("karpenter.sh", "nodeclaims/status nodepools/status", "patch"),
    ("karpenter.sh", "nodeclaims/finalizers nodepools/finalizers", "update"),
    ("", "nodes", "get list watch patch delete"),
    ("", "pods", "get list watch delete"),
    ("", "pods/status", "patch"),
    ("", "pods/eviction events", "create"),
    ("", "namespaces persistentvolumeclaims", "get list watch"),
    ("", "persistentvolumes", "list watch"),
    ("apps", "daemonsets", "list watch"),
    ("policy", "poddisruptionbudgets", "list watch"),
    ("storage.k8s.io", "csinodes storageclasses", "list watch"),
    ("storage.k8s.io", "volumeattachments", "list"),
];

/// The same for `features`, beyond their watches.
fn of_features<'a>(features: &Features) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    let gates = features.gates;
    let rights = [
        (gates.node_overlay, ("karpenter.sh", "nodeoverlays/status", "patch")),
        (gates.capacity_buffer, ("autoscaling.x-k8s.io", "capacitybuffers/status", "patch")),
        (gates.capacity_buffer, ("", "podtemplates", "get")),
        (gates.capacity_buffer, ("apps", "deployments replicasets statefulsets", "get")),
        (features.surge, ("", "pods", "patch")),
    ];
    rights.into_iter().filter_map(|(is_needed, right)| is_needed.then_some(right))
}

pub(super) struct Account {
    namespace: String,
    name: String,
    variables: Vec<EnvVar>,
}

impl Account {
    pub(super) fn named(text: &str) -> Result<Self, InputError> {
        let (namespace, name) = text
            .split_once(['/', ':'])
            .ok_or_else(|| InputError::new("--service-account", "write NAMESPACE/NAME"))?;
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned(), variables: Vec::new() })
    }

    pub(super) fn of(deployment: Deployment) -> Option<Self> {
        let (namespace, pod) = (deployment.namespace()?, deployment.spec?.template.spec?);
        Some(Self {
            namespace,
            name: pod.service_account_name?,
            variables: pod.containers.into_iter().next()?.env?,
        })
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|it| it.name == name)?.value.as_deref()
    }

    /// The Cluster that it serves, if it runs on Cluster API.
    pub(super) fn cluster(&self) -> Option<ClusterRef> {
        ClusterRef::new(self.variable("CLUSTER_API_NAMESPACE")?, self.variable("CLUSTER_NAME")?)
            .ok()
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.variable("SHADOW") == Some("true")
    }

    fn is(&self, subject: &Subject) -> bool {
        let groups = [
            "system:authenticated",
            "system:serviceaccounts",
            &format!("system:serviceaccounts:{}", self.namespace),
        ];
        match &*subject.kind {
            "ServiceAccount" => {
                subject.name == self.name && subject.namespace.as_ref() == Some(&self.namespace)
            }
            "Group" => groups.contains(&&*subject.name),
            _ => subject.name == format!("system:serviceaccount:{}:{}", self.namespace, self.name),
        }
    }
}

/// Each rule, with the namespace that it is confined to.
struct Grants(Vec<(Option<String>, PolicyRule)>);

impl Grants {
    async fn of(client: &Client, account: &Account) -> kube::Result<Self> {
        async fn all<K>(client: &Client) -> kube::Result<Vec<K>>
        where
            K: kube::Resource<DynamicType = ()>
                + Clone
                + std::fmt::Debug
                + serde::de::DeserializeOwned,
        {
            Ok(Api::all(client.clone()).list(&ListParams::default()).await?.items)
        }
        let (wide_roles, roles, wide, narrow) = futures::try_join!(
            all::<ClusterRole>(client),
            all::<Role>(client),
            all::<ClusterRoleBinding>(client),
            all::<RoleBinding>(client)
        )?;
        let wide = wide.into_iter().map(|it| (None, it.subjects, it.role_ref));
        let bindings = wide
            .chain(narrow.into_iter().map(|it| (it.metadata.namespace, it.subjects, it.role_ref)));
        let mut grants = Vec::new();
        for (namespace, _, RoleRef { kind, name, .. }) in
            bindings.filter(|(_, subjects, _)| subjects.iter().flatten().any(|it| account.is(it)))
        {
            let granted = if kind == "Role" {
                roles
                    .iter()
                    .find(|it| it.name_any() == name && it.metadata.namespace == namespace)
                    .map(|it| &it.rules)
            } else {
                wide_roles.iter().find(|it| it.name_any() == name).map(|it| &it.rules)
            };
            grants.extend(
                granted
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|rule| (namespace.clone(), rule.clone())),
            );
        }
        Ok(Self(grants))
    }

    /// An empty `namespace` or `name` asks for all.
    fn allow(&self, [group, resource, verb, namespace, name]: [&str; 5]) -> bool {
        let has = |list: Option<&Vec<String>>, wanted| {
            list.into_iter().flatten().any(|it| it == wanted || it == "*")
        };
        self.0.iter().any(|(within, rule)| {
            within.as_ref().is_none_or(|it| it == namespace)
                && has(rule.api_groups.as_ref(), group)
                && has(rule.resources.as_ref(), resource)
                && has(Some(&rule.verbs), verb)
                && rule
                    .resource_names
                    .as_ref()
                    .is_none_or(|names| names.is_empty() || names.iter().any(|it| it == name))
        })
    }
}

pub(super) async fn check(
    client: &Client,
    account: Option<Account>,
    (cluster, features): (&Cluster, &Features),
    findings: &mut Findings,
) {
    let Some(account) = account.filter(|account| !account.is_shadow()) else {
        let fix = "Install the chart, or pass --service-account";
        return findings.add(Status::Skipped, "rights", "found no operator that acts", fix);
    };
    let grants = match Grants::of(client, &account).await {
        Ok(grants) => grants,
        Err(error) => {
            return findings.add(
                Status::Skipped,
                "rights",
                describe(&error),
                "Run this as a user who may list roles and bindings",
            );
        }
    };
    let (before, who) = (findings.checks.len(), format!("{}/{}", account.namespace, account.name));
    let mut needed = Vec::new();
    let watched: Vec<_> = features.watched().into_iter().map(Extra::resource).collect();
    let watched = watched.iter().map(|it| (it.group.as_str(), it.plural.as_str(), "list watch"));
    let kind = cluster.provider.class_kind();
    let classes = format!("{}es", kind.kind.to_lowercase());
    let statuses = format!("{classes}/status");
    let of_classes =
        [(kind.group, &*classes, "list watch patch"), (kind.group, &*statuses, "patch")];
    for (group, resources, verbs) in
        NEEDED.into_iter().chain(of_classes).chain(watched).chain(of_features(features))
    {
        needed.extend(
            resources
                .split(' ')
                .flat_map(|it| verbs.split(' ').map(move |verb| [group, it, verb, "", ""])),
        );
    }
    let lease = account.variable("LEADER_ELECTION_NAME").unwrap_or("karpenter-leader-election");
    let place = account.variable("LEADER_ELECTION_NAMESPACE").unwrap_or(&account.namespace);
    needed.extend(
        [("create", ""), ("get", lease), ("update", lease)]
            .map(|(verb, name)| ["coordination.k8s.io", "leases", verb, place, name]),
    );
    // Its rights in another cluster show in the conditions of its classes.
    let own = account.cluster().filter(|_| {
        cluster.provider == Provider::ClusterApi
            && account.variable("CLUSTER_API_KUBECONFIG").is_none()
    });
    if let Some(own) = &own {
        let machines = ["list", "create", "patch", "delete"].map(|verb| ("machines", verb));
        let all =
            machines.into_iter().chain([("clusters", "list"), ("machinedeployments", "list")]);
        needed.extend(
            all.map(|(resource, verb)| ["cluster.x-k8s.io", resource, verb, own.namespace(), ""]),
        );
    }
    needed.retain(|right| !grants.allow(*right));
    if !needed.is_empty() {
        let lacking =
            some_of(needed.iter().map(|[_, resource, verb, ..]| format!("{verb} {resource}")));
        findings.add(
            Status::Failed,
            "rights",
            format_args!("{who} may not {lacking}"),
            "Upgrade the Helm release, or apply examples/rbac.yaml and rbac-features.yaml",
        );
    }

    check_secrets(&grants, &account, cluster, findings);
    if findings.checks.len() == before {
        findings.ok("rights", format_args!("{who} has what it needs"));
    }
}

fn check_secrets(grants: &Grants, account: &Account, cluster: &Cluster, findings: &mut Findings) {
    let who = format!("{}/{}", account.namespace, account.name);
    for (class, spec) in
        cluster.classes.iter().filter_map(|class| Some((class.name_any(), class.spec.as_ref()?)))
    {
        let token = spec.bootstrap.as_ref().and_then(|it| it.token_secret_ref.as_ref());
        let secrets = spec.user_data_secret_ref.iter().map(|it| (it.namespace.as_str(), &it.name));
        for (namespace, name) in secrets.chain(
            token.map(|it| (it.namespace.as_deref().unwrap_or(&account.namespace), &it.name)),
        ) {
            if !grants.allow(["", "secrets", "get", namespace, name]) {
                let fix = format_args!(
                    "Add {namespace} to the Helm value secretNamespaces, and {name} to secretNames if that is set"
                );
                findings.add(
                    Status::Failed,
                    "rights",
                    format_args!("{who} may not read the Secret {namespace}/{name} of {class}"),
                    fix,
                );
            }
        }
        let makes_tokens = token.is_none()
            && spec.bootstrap.as_ref().is_some_and(|it| it.distribution != Distribution::Talos);
        if makes_tokens
            && !["create", "delete"]
                .iter()
                .all(|verb| grants.allow(["", "secrets", verb, "kube-system", ""]))
        {
            findings.add(
                Status::Failed,
                "rights",
                format_args!("{who} may not make join tokens for {class}"),
                "Set the Helm value bootstrapTokens.enabled=true",
            );
        }
    }
}

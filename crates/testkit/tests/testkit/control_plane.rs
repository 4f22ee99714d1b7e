//! Starting a control plane, and talking to it.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{Api, api::ListParams};
use testkit::{ControlPlane, binaries, eventually};

use crate::{TIMEOUT, assert_contains, is_second_process, second_process, write_script};

const POD_READER: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: default}]
";

#[tokio::test]
async fn a_service_account_has_only_the_rights_of_its_role() {
    let cluster = ControlPlane::start_api_only().await.unwrap();
    let manifests = format!("---{POD_READER}");
    cluster.kubectl_with_stdin(&["apply", "-f", "-"], &manifests).await.unwrap();
    cluster.kubectl(&["run", "web", "--image=web"]).await.unwrap();

    let kubeconfig = cluster.service_account_kubeconfig("default", "reader").await.unwrap();
    let client = ControlPlane::client_from(&kubeconfig).await.unwrap();
    let (pods, all) = (Api::<Pod>::default_namespaced(client.clone()), ListParams::default());
    let listed = eventually("the role applies", TIMEOUT, async || Ok(pods.list(&all).await?));
    assert_eq!(listed.await.unwrap().items.len(), 1);
    let refusal = Api::<Secret>::default_namespaced(client).list(&all).await.unwrap_err();
    assert_contains(&refusal.to_string(), "forbidden");
}

#[tokio::test]
async fn control_planes_that_start_together_stay_apart() {
    let (first, second) =
        tokio::try_join!(ControlPlane::start_api_only(), ControlPlane::start_api_only()).unwrap();
    first.install_crds(karpenter_types::crds()).await.unwrap();

    first.kubectl(&["get", "nodepools,nodeclaims"]).await.unwrap();
    let error = second.kubectl(&["get", "nodepools"]).await.unwrap_err();
    assert_contains(&error.to_string(), "doesn't have a resource type");
}

#[tokio::test]
async fn a_failed_start_shows_the_programs_log() {
    if is_second_process() {
        eprintln!("{}", ControlPlane::start_api_only().await.err().unwrap());
        return;
    }
    let assets = tempfile::tempdir().unwrap();
    for program in binaries::API_ONLY {
        write_script(&assets.path().join(program), "exec /bin/sleep 600");
    }
    write_script(&assets.path().join("etcd"), "echo the disk is full >&2; exit 3");

    let output = second_process("control_plane::a_failed_start_shows_the_programs_log")
        .env("KUBEBUILDER_ASSETS", assets.path())
        .output()
        .unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_contains(&error, "etcd stopped (exit status: 3)");
    assert_contains(&error, "the disk is full");
}

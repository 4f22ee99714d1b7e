//! `cargo xtask codegen`: the chart's CRDs and the references to the API and the metrics, made from the Rust types.

pub(crate) mod crd;
mod metrics;
mod reference;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::crd::Crd;

/// Holds generated files and nothing else.
pub(crate) const CRD_FOLDER: &str = "charts/karpenter-provider-hetzner/crds";
const CLUSTER_API_CRD: &str = "charts/karpenter-provider-hetzner/cluster-api/crd.yaml";
const POD_AUTOSCALER_CRD: &str = "charts/pod-autoscaler/crds/crd.yaml";
const REFERENCE: &str = "docs/api-reference.md";
const METRICS: &str = "docs/metrics-reference.md";
const NOTICE: &str = "Generated from the Rust types by `cargo xtask codegen`. Do not edit.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is stale, missing or extra
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(Args { check }: Args) -> Result<()> {
    let root = crate::workspace_root();
    if check { verify(&root) } else { write(&root) }
}

fn verify(root: &Path) -> Result<()> {
    let problems: Vec<_> = changes(root)?
        .iter()
        .map(|(path, change)| {
            let state = match change {
                Change::Write(_) if root.join(path).exists() => "stale",
                Change::Write(_) => "missing",
                Change::Remove => "extra",
            };
            format!("\n  {} is {state}", path.display())
        })
        .collect();
    ensure!(problems.is_empty(), "run `cargo xtask codegen`:{}", problems.concat());
    Ok(())
}

fn write(root: &Path) -> Result<()> {
    for (path, change) in changes(root)? {
        let file = root.join(&path);
        let (outcome, done) = match change {
            Change::Write(text) => {
                let folder = file.parent().unwrap_or(root);
                (fs::create_dir_all(folder).and_then(|()| fs::write(&file, text)), "wrote")
            }
            Change::Remove => (fs::remove_file(&file), "removed"),
        };
        outcome.with_context(|| format!("cannot change {}", file.display()))?;
        println!("{done} {}", path.display());
    }
    Ok(())
}

enum Change {
    Write(String),
    Remove,
}

/// What would bring the files under `root` up to date, by relative path.
fn changes(root: &Path) -> Result<BTreeMap<PathBuf, Change>> {
    let mut changes = BTreeMap::new();
    if root.join(CRD_FOLDER).exists() {
        for entry in fs::read_dir(root.join(CRD_FOLDER)).context(CRD_FOLDER)? {
            changes.insert(Path::new(CRD_FOLDER).join(entry?.file_name()), Change::Remove);
        }
    }
    for (path, text) in outputs()? {
        if fs::read(root.join(&path)).is_ok_and(|present| present == text.as_bytes()) {
            changes.remove(&path);
        } else {
            changes.insert(path, Change::Write(text));
        }
    }
    Ok(changes)
}

fn outputs() -> Result<Vec<(PathBuf, String)>> {
    let (crds, optional) = (Crd::ours()?, Crd::of(cluster_api_provider::crd())?);
    let documented = [&crds[..], std::slice::from_ref(&optional)].concat();
    let page = |path: &str, text: String| (path.into(), format!("<!-- {NOTICE} -->\n\n{text}"));
    let mut files =
        vec![page(REFERENCE, reference::render(&documented)?), page(METRICS, metrics::render())];
    for (path, crd) in
        [(CLUSTER_API_CRD, optional), (POD_AUTOSCALER_CRD, Crd::of(pod_autoscaler::crd())?)]
    {
        files.push((path.into(), format!("# {NOTICE}\n{}", crd.to_yaml()?)));
    }
    for crd in &crds {
        files.push((
            Path::new(CRD_FOLDER).join(crd.file_name()),
            // `helm show crds` joins the files as they are.
            format!("---\n# {NOTICE}\n{}", crd.to_yaml()?),
        ));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_files_are_fresh() {
        verify(&crate::workspace_root()).unwrap();
    }

    #[test]
    fn stale_missing_and_extra_files_fail_the_check_and_are_repaired() {
        let root = tempfile::tempdir().unwrap();
        let (root, folder) = (root.path(), root.path().join(CRD_FOLDER));
        write(root).unwrap();
        verify(root).unwrap();

        fs::write(root.join(REFERENCE), "edited").unwrap();
        fs::rename(folder.join("karpenter.sh_nodepools.yaml"), folder.join("old.yaml")).unwrap();
        assert_eq!(
            verify(root).unwrap_err().to_string(),
            format!(
                "run `cargo xtask codegen`:\n  {CRD_FOLDER}/karpenter.sh_nodepools.yaml is missing\n  \
                 {CRD_FOLDER}/old.yaml is extra\n  {REFERENCE} is stale"
            )
        );
        assert_eq!(fs::read_to_string(root.join(REFERENCE)).unwrap(), "edited");

        write(root).unwrap();
        verify(root).unwrap();
    }
}

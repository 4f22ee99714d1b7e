//! The commands in the manual print what it shows.

use crate::command::{Run, command};

pub(crate) const INSPECTING: &str = include_str!("../../../docs/inspecting.md");

/// Each of our commands in the page's `console` blocks, with the output that is shown for it.
pub(crate) fn sessions(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks
        .flat_map(|block| block.split("$ karpenter-hetzner ").skip(1))
        .map(|it| it.split_once('\n').unwrap())
}

#[test]
fn each_command_that_reads_an_example_prints_what_is_shown() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = pages
        .chain([root.join("README.md")])
        .map(|it| std::fs::read_to_string(it).unwrap())
        .collect();
    let (offline, live): (Vec<_>, Vec<_>) = pages
        .iter()
        .flat_map(|page| sessions(page))
        .partition(|(line, _)| line.contains(" examples/"));
    assert!(offline.len() > 12);
    for (line, shown) in offline {
        let run = Run::of(&mut command(
            &line.split(' ').map(|word| word.trim_matches('\'')).collect::<Vec<_>>(),
        ));
        assert_eq!(run.stdout + &run.stderr, shown, "{line}");
    }
    // The tests of `inspection` compare these.
    assert_eq!(
        live.iter().map(|it| it.0).collect::<Vec<_>>(),
        ["doctor --service-account karpenter/operator", "purge --cluster-name staging"]
    );
}

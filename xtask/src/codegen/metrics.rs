//! The table of every metric that the operator exports.

use operator_runtime::metrics::Family;

pub(super) fn render() -> String {
    let mut families = [
        controllers::FAMILIES,
        hcloud_provider::FAMILIES,
        inspect::FAMILIES,
        operator_runtime::metrics::FAMILIES,
    ]
    .concat();
    families.sort_by_key(|family| family.name);
    let row = |Family { name, kind, labels, help }: &Family| {
        let labels: Vec<_> = labels.iter().map(|label| format!("`{label}`")).collect();
        format!("| `{name}` | {} | {} | {help} |\n", kind.as_str(), labels.join(", "))
    };
    format!(
        "# Metrics reference\n\n\
         [Metrics](metrics.md) says how to read these. A series with `node_name` also has the well-known labels of its Node.\n\n\
         | Name | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n{}",
        families.iter().map(row).collect::<String>()
    )
}

//! Picks the image for each architecture.

use hcloud_api::{Architecture, Client, Image, ImageFilter, ImageStatus, ImageType, LabelSelector};
use nodeclass_types::{ImageFamily, ImageSelector, ResolvedImage};

use super::Finding;
use super::checks::{unchecked, wrong};

const NO_IMAGE: &str = "ImageResolutionFailed";

pub(super) async fn resolve(
    hcloud: &Client,
    wanted: &ImageSelector,
) -> Result<Vec<ResolvedImage>, Finding> {
    let selector = LabelSelector::matching(&wanted.selector)
        .map_err(|error| wrong(NO_IMAGE, format!("spec.imageSelector.selector: {error}")))?;
    // Hetzner's own images have no labels, so a selector asks for one of the user's snapshots.
    let is_system = wanted.family == ImageFamily::Ubuntu && selector.is_empty();
    let kind = if is_system { ImageType::System } else { ImageType::Snapshot };
    let filter = ImageFilter {
        kind: Some(kind.clone()),
        status: Some(ImageStatus::Available),
        selector,
        ..ImageFilter::default()
    };
    let images = hcloud
        .list_images(&filter)
        .await
        .map_err(|error| unchecked("ImageResolutionErrored", error))?;

    let newest = |architecture: Architecture| {
        let matching = images
            .iter()
            .filter(|image| image.architecture == architecture && matches(wanted, image));
        let image = matching.max_by_key(|image| (image.created, image.id))?;
        Some(ResolvedImage {
            architecture: architecture.to_string(),
            image_id: image.id.0.try_into().ok()?,
        })
    };
    let resolved: Vec<_> =
        [Architecture::X86, Architecture::Arm].into_iter().filter_map(newest).collect();
    if resolved.is_empty() {
        let version =
            wanted.version.as_ref().map(|version| format!(" and {version:?}")).unwrap_or_default();
        let labels = if wanted.selector.is_empty() { "" } else { " with these labels" };
        let family = wanted.family.as_str();
        let message = format!(
            "spec.imageSelector: no {kind} image{labels} has {family:?}{version} in its description"
        );
        return Err(wrong(NO_IMAGE, message));
    }
    Ok(resolved)
}

fn matches(wanted: &ImageSelector, image: &Image) -> bool {
    let description = image.description.to_lowercase();
    description.contains(wanted.family.as_str())
        && wanted
            .version
            .as_ref()
            .is_none_or(|version| names_version(&description, &version.to_lowercase()))
}

/// Whether `version` is in `description` with its numbers whole: `v1.1` is not in `v1.10`.
fn names_version(description: &str, version: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    description.match_indices(version).any(|(start, _)| {
        let (before, after) = (&description[..start], &description[start + version.len()..]);
        let continues_left =
            version.starts_with(is_digit) && before.trim_end_matches('.').ends_with(is_digit);
        let continues_right = version.ends_with(is_digit) && after.starts_with(is_digit);
        !continues_left && !continues_right
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_matches_whole_numbers_from_the_left() {
        for (description, version, expected) in [
            ("talos v1.10.3", "v1.10", true),
            ("talos v1.10.3", "1.10.3", true),
            ("talos v1.10.3", "v1.1", false),
            ("talos v1.10.3", "10.3", false),
            ("ubuntu 24.04", "24.04", true),
            ("ubuntu 24.04", "4.04", false),
            ("ubuntu 24.04", "", true),
        ] {
            assert_eq!(names_version(description, version), expected, "{version} in {description}");
        }
    }
}

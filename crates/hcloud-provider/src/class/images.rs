//! Picks the image for each architecture.

use hcloud_api::{
    Architecture, Client, Image, ImageFilter, ImageId, ImageStatus, ImageType, LabelSelector,
};
use jiff::Timestamp;
use nodeclass_types::{ImageFamily, ImageSelector, ResolvedImage};

use super::{Finding, id, unchecked, wrong};

const NO_IMAGE: &str = "ImageResolutionFailed";
const ERRORED: &str = "ImageResolutionErrored";

pub(super) async fn resolve(
    hcloud: &Client,
    wanted: &ImageSelector,
) -> Result<Vec<ResolvedImage>, Finding> {
    let images = if wanted.ids.is_empty() {
        search(hcloud, wanted).await?
    } else {
        by_id(hcloud, &wanted.ids).await?
    };
    let newest = |architecture: Architecture| {
        let image =
            images.iter().filter(|it| it.architecture == architecture).max_by_key(|it| rank(it))?;
        Some(ResolvedImage {
            architecture: architecture.to_string(),
            image_id: image.id.0.try_into().ok()?,
            disk_gb: Some(crate::capacity::whole(image.disk_size.ceil())),
        })
    };
    let resolved: Vec<_> =
        [Architecture::X86, Architecture::Arm].into_iter().filter_map(newest).collect();
    if resolved.is_empty() {
        return Err(wrong(NO_IMAGE, format!("spec.imageSelector: {}", nothing_found(wanted))));
    }
    Ok(resolved)
}

/// Hetzner's own images have no labels, so a selector asks for one of the user's snapshots.
fn kind(wanted: &ImageSelector) -> ImageType {
    let is_hetzners = matches!(wanted.family, ImageFamily::Ubuntu | ImageFamily::Debian);
    if is_hetzners && wanted.selector.is_empty() { ImageType::System } else { ImageType::Snapshot }
}

async fn search(hcloud: &Client, wanted: &ImageSelector) -> Result<Vec<Image>, Finding> {
    let selector = LabelSelector::matching(&wanted.selector)
        .map_err(|error| wrong(NO_IMAGE, format!("spec.imageSelector.selector: {error}")))?;
    let filter = ImageFilter {
        kind: Some(kind(wanted)),
        selector,
        include_deprecated: true,
        ..ImageFilter::default()
    };
    let mut images =
        hcloud.list_images(&filter).await.map_err(|error| unchecked(ERRORED, error))?;
    images.retain(|image| is_usable(image) && matches(wanted, image));
    Ok(images)
}

/// Any one is enough, as with a search, so that deleting the image of one architecture does not
/// stop the other.
async fn by_id(hcloud: &Client, ids: &[i64]) -> Result<Vec<Image>, Finding> {
    let mut images = Vec::new();
    for &wanted in ids {
        let image = hcloud.get_image(ImageId(id(wanted))).await;
        images.extend(image.map_err(|error| unchecked(ERRORED, error))?.filter(is_usable));
    }
    match images.as_slice() {
        [first, second] if first.architecture == second.architecture && first.id != second.id => {
            let message =
                format!("spec.imageSelector.ids: both are for {}; keep one", first.architecture);
            Err(wrong(NO_IMAGE, message))
        }
        _ => Ok(images),
    }
}

fn is_usable(image: &Image) -> bool {
    image.status == ImageStatus::Available
        && !image.deprecation.is_some_and(|end| end.has_passed(Timestamp::now()))
}

/// Hetzner may rebuild an old release after a new one, so among its images the version decides.
fn rank(image: &Image) -> impl Ord {
    let version = image.os_version.iter().filter(|_| image.kind == ImageType::System);
    let numbers: Vec<u32> = version.flat_map(|text| text.split('.')).flat_map(str::parse).collect();
    (image.deprecation.is_none(), numbers, image.created, image.id)
}

/// What the description must have in it, beside the version.
fn family_word(wanted: &ImageSelector) -> Option<&'static str> {
    (wanted.family != ImageFamily::Custom).then(|| wanted.family.as_str())
}

fn matches(wanted: &ImageSelector, image: &Image) -> bool {
    let description = image.description.to_lowercase();
    let is_named = |version: &String| names_version(&description, &version.trim().to_lowercase());
    family_word(wanted).is_none_or(|word| description.contains(word))
        && wanted.version.as_ref().is_none_or(is_named)
}

fn nothing_found(wanted: &ImageSelector) -> String {
    if !wanted.ids.is_empty() {
        return format!("the project has no usable image among {:?}", wanted.ids);
    }
    let labels = if wanted.selector.is_empty() { "" } else { " with these labels" };
    let words = family_word(wanted).into_iter().chain(wanted.version.as_deref());
    let words: Vec<_> = words.map(|word| format!("{word:?}")).collect();
    if words.is_empty() {
        return format!("there is no snapshot{labels}");
    }
    format!("no {} image{labels} has {} in its description", kind(wanted), words.join(" and "))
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

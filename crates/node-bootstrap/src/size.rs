//! Makes user data fit Hetzner's limit.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;
use secrecy::{ExposeSecret, SecretString};

use crate::Error;
use crate::error::{Field, Result};

/// The most user data that Hetzner takes.
pub const MAX_BYTES: usize = 32 * 1024;

/// User data that is ready to send. `Debug` hides it.
#[derive(Clone, Debug)]
pub struct Rendered(SecretString);

impl Rendered {
    /// YAML, or the base64 of its gzip. Send it to Hetzner and nowhere else.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

/// Text that fits stays text, which people can read and which Talos before 1.9 needs.
pub(crate) fn fit(text: String, field: Field) -> Result<Rendered> {
    if text.len() <= MAX_BYTES {
        return Ok(Rendered(text.into()));
    }
    let mut packed = Vec::new();
    GzEncoder::new(text.as_bytes(), Compression::best())
        .read_to_end(&mut packed)
        .map_err(|error| field.invalid(error))?;
    let packed = STANDARD.encode(packed);
    if packed.len() > MAX_BYTES {
        return Err(Error::TooLarge {
            field: field.0,
            plain: text.len(),
            compressed: packed.len(),
        });
    }
    Ok(Rendered(packed.into()))
}

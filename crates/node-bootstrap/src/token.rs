//! Kubernetes' bootstrap tokens.

use nodeclass_types::Distribution;
use secrecy::{ExposeSecret, SecretString};

const ID_LENGTH: usize = 6;
const SECRET_LENGTH: usize = 16;
const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// A token of the form `id.secret`. `Debug` hides it.
#[derive(Clone, Debug)]
pub struct BootstrapToken(SecretString);

impl BootstrapToken {
    /// The token that these numbers spell. They must come from a secure source of randomness.
    pub fn from_random(id: u64, secret: u128) -> Self {
        let spell = |number: u128, length| {
            let rests = std::iter::successors(Some(number), |rest| Some(rest / 36));
            let digits = rests.take(length).map(|rest| char::from(ALPHABET[(rest % 36) as usize]));
            digits.collect::<String>()
        };
        Self(format!("{}.{}", spell(id.into(), ID_LENGTH), spell(secret, SECRET_LENGTH)).into())
    }

    /// The group that a token must be in to join a node, if such tokens are known to work.
    pub fn group(distribution: Distribution) -> Option<String> {
        (distribution != Distribution::Talos)
            .then(|| format!("system:bootstrappers:{}:default-node-token", distribution.as_str()))
    }

    /// The public part, which names the token's Secret.
    pub fn id(&self) -> &str {
        &self.expose()[..ID_LENGTH]
    }

    /// The secret part.
    pub fn expose_secret(&self) -> &str {
        &self.expose()[ID_LENGTH + 1..]
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub(crate) fn is_well_formed(text: &str) -> bool {
        let is_part = |part: &str, length| {
            part.len() == length && part.bytes().all(|byte| ALPHABET.contains(&byte))
        };
        text.split_once('.')
            .is_some_and(|(id, secret)| is_part(id, ID_LENGTH) && is_part(secret, SECRET_LENGTH))
    }
}

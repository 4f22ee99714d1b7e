//! Values that must not be printed, and their removal from text that the API sends back.

use std::collections::HashSet;

use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};

/// Shorter runs of a secret give nothing away, and could be ordinary words.
const REVEALING_RUN: usize = 8;
const MAX_TOKEN_BYTES: usize = 4096;

/// An API token. It has no `Display`, and its `Debug` shows nothing of it.
#[derive(Clone, Debug)]
pub struct Token {
    text: SecretString,
    header: HeaderValue,
}

/// Why a text cannot be an API token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidToken {
    /// Nothing but whitespace.
    #[error("the API token is empty")]
    Empty,
    /// It would not survive in an HTTP header.
    #[error("the API token holds a space, a line break or a non-ASCII character; copy it again")]
    BadCharacter,
    /// Probably a whole file rather than a token.
    #[error("the API token is longer than {MAX_TOKEN_BYTES} bytes; give the token alone")]
    TooLong,
}

impl Token {
    /// Takes a token, ignoring whitespace around it such as the last newline of a file.
    pub fn new(text: impl AsRef<str>) -> Result<Self, InvalidToken> {
        let text = text.as_ref().trim();
        if text.is_empty() {
            return Err(InvalidToken::Empty);
        }
        if text.len() > MAX_TOKEN_BYTES {
            return Err(InvalidToken::TooLong);
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InvalidToken::BadCharacter);
        }
        let mut header = HeaderValue::try_from(format!("Bearer {text}"))
            .map_err(|_| InvalidToken::BadCharacter)?;
        header.set_sensitive(true);
        Ok(Self { text: text.into(), header })
    }

    pub(crate) fn authorization(&self) -> HeaderValue {
        self.header.clone()
    }

    /// Makes text from the API safe to show: short, on one line, and free of the token.
    pub(crate) fn scrub(&self, text: &str) -> String {
        const MAX_CHARS: usize = 1000;
        let line: String =
            text.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        redact(&line, self.text.expose_secret())
    }
}

impl std::str::FromStr for Token {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::new(text)
    }
}

/// What a server runs at first boot. It usually holds a join secret, so `Debug` hides it.
#[derive(Clone, Debug)]
pub struct UserData(SecretString);

impl UserData {
    /// Wraps the text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        redact(text, self.expose())
    }
}

/// Replaces every stretch of `text` that repeats a revealing part of `secret`.
fn redact(text: &str, secret: &str) -> String {
    let run = REVEALING_RUN.min(secret.len()).max(1);
    let parts: HashSet<&[u8]> = secret.as_bytes().windows(run).collect();
    let mut hidden = vec![false; text.len()];
    for (start, window) in text.as_bytes().windows(run).enumerate() {
        if parts.contains(window) {
            hidden[start..start + run].fill(true);
        }
    }
    let mut clean = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        if !hidden[at] {
            clean.push(character);
        } else if at == 0 || !hidden[at - 1] {
            clean.push_str("[redacted]");
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "jEheVytlAoFl7F8MqUQ7jAo2hOXASztXabcdefghijklmnopqrstuvwxyz012345";

    #[test]
    fn surrounding_whitespace_is_dropped() {
        assert_eq!(Token::new(" abc\r\n").unwrap().authorization(), "Bearer abc");
    }

    #[test]
    fn unusable_tokens_are_refused() {
        assert_eq!(Token::new(" \n").unwrap_err(), InvalidToken::Empty);
        assert_eq!(Token::new("a".repeat(5000)).unwrap_err(), InvalidToken::TooLong);
        for text in ["a b", "a\r\nHost: b", "tökén", "a\0"] {
            assert_eq!(Token::new(text).unwrap_err(), InvalidToken::BadCharacter, "{text:?}");
        }
    }

    #[test]
    fn debug_shows_no_secret() {
        let shown = format!("{:?} {:#?}", Token::new(TEXT).unwrap(), UserData::new(TEXT));
        assert!(!shown.contains(&TEXT[..4]), "{shown}");
    }

    #[test]
    fn every_sizeable_part_of_the_token_is_scrubbed() {
        let token = Token::new(TEXT).unwrap();
        for start in 0..=TEXT.len() - REVEALING_RUN {
            for end in start + REVEALING_RUN..=TEXT.len() {
                let message = format!("für '{}…' reached", &TEXT[start..end]);
                assert_eq!(token.scrub(&message), "für '[redacted]…' reached");
            }
        }
    }

    #[test]
    fn scrubbed_text_is_one_short_line() {
        let token = Token::new(TEXT).unwrap();
        assert_eq!(token.scrub("a\n\u{1b}[2Jb"), "a  [2Jb");
        assert_eq!(token.scrub(&"é".repeat(5000)).chars().count(), 1000);
    }
}

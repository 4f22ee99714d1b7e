//! An API token that is kept in a file, and may change.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use hcloud_api::{Client, InvalidToken, Token};

/// Enough to tell that a token is too long, in any encoding.
const MAX_BYTES: u64 = 16 << 10;

/// The path of a file that holds a token alone, such as a mounted Secret.
#[derive(Clone, Debug)]
pub struct TokenFile(pub PathBuf);

/// Why a [`TokenFile`] gives no token. It shows nothing of the contents.
#[derive(Debug, thiserror::Error)]
pub enum TokenFileError {
    /// It cannot be read as text.
    #[error("cannot read the file: {0}")]
    Unreadable(#[from] io::Error),
    /// It holds something else.
    #[error(transparent)]
    Invalid(#[from] InvalidToken),
}

/// Why there is no token. It shows neither the token nor the path, in case that is the token.
#[derive(Debug, thiserror::Error)]
pub enum MissingToken {
    /// None is given.
    #[error(
        "HCLOUD_TOKEN is not set: set it to a Hetzner Cloud API token, or HCLOUD_TOKEN_FILE to a file with one"
    )]
    Unset,
    /// The variable holds something else.
    #[error("HCLOUD_TOKEN is not valid: {0}")]
    Variable(InvalidToken),
    /// The file does.
    #[error("HCLOUD_TOKEN_FILE: {0}")]
    File(TokenFileError),
}

/// The token in `file` or, without one, in the variable `HCLOUD_TOKEN`. No flag has it, as any user
/// of a machine can read a process's arguments.
pub fn find_token(file: Option<&TokenFile>) -> Result<Token, MissingToken> {
    match (file, std::env::var("HCLOUD_TOKEN")) {
        (Some(file), _) => file.read().map_err(MissingToken::File),
        (None, Ok(text)) if !text.trim().is_empty() => {
            Token::new(text).map_err(MissingToken::Variable)
        }
        (None, _) => Err(MissingToken::Unset),
    }
}

impl TokenFile {
    /// The token that it holds now.
    pub fn read(&self) -> Result<Token, TokenFileError> {
        let file = File::open(&self.0)?.take(MAX_BYTES);
        let text = io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(file))?;
        Ok(Token::new(text)?)
    }

    /// Gives `client` each new token, for ever. While the file holds none, the last one stays.
    pub async fn follow(self, client: Client, interval: Duration) {
        let mut was_good = true;
        loop {
            tokio::time::sleep(interval).await;
            let has_changed = self.read().map(|token| client.set_token(token));
            match &has_changed {
                Ok(true) => tracing::info!("using a new Hetzner token"),
                Err(error) if was_good => {
                    tracing::error!(%error, "the token's file is of no use, so the last token stays");
                }
                Ok(false) | Err(_) => {}
            }
            was_good = has_changed.is_ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use hcloud_api::Config;

    use super::*;

    #[test]
    fn a_token_is_the_same_however_its_file_was_saved() {
        let folder = tempfile::tempdir().unwrap();
        let file = TokenFile(folder.path().join("token"));
        let read = |bytes: &[u8]| {
            std::fs::write(&file.0, bytes).unwrap();
            file.read()
        };
        let client = Client::new(Token::new("ab").unwrap(), Config::default()).unwrap();
        for saved in [&b"ab"[..], b" ab\r\n", b"\xef\xbb\xbfab\n", b"\xff\xfea\0b\0\r\0\n\0"] {
            assert!(!client.set_token(read(saved).unwrap()), "{saved:?}");
        }
        assert!(client.set_token(read(b"cd").unwrap()));
        for (saved, cause) in
            [(&b"\n"[..], "empty"), (b"ab\ncd", "line break"), (&vec![b'a'; 99_999], "longer")]
        {
            assert!(read(saved).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}

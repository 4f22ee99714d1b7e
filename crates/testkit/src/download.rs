//! Downloads that are checked before they are used. They need `curl`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::guard;

/// Saves `url` as `destination` if its SHA-256 is `sha256`, given in hex. Blocks until done.
///
/// Missing folders are created. The file appears whole or not at all: after a failed transfer or a
/// wrong checksum, `destination` is as it was.
pub fn verified(url: &str, sha256: &str, destination: impl AsRef<Path>) -> Result<()> {
    let destination = std::path::absolute(destination)?;
    let cannot_write = || format!("cannot write {}", destination.display());
    let folder = destination.parent().with_context(cannot_write)?;
    fs::create_dir_all(folder).with_context(cannot_write)?;
    let partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;

    guard::run(curl(url).arg("--output").arg(partial.path()))
        .with_context(|| format!("cannot download {url}"))?;
    let actual = sha256_of(partial.path())?;
    ensure!(
        actual.eq_ignore_ascii_case(sha256),
        "{url} has the SHA-256 checksum {actual}, but {sha256} was expected"
    );
    partial.persist(&destination).with_context(cannot_write)?;
    Ok(())
}

/// Fetches a small text file, such as a list of checksums.
pub(crate) fn text(url: &str) -> Result<String> {
    guard::run(&mut curl(url)).with_context(|| format!("cannot download {url}"))
}

fn curl(url: &str) -> Command {
    let mut command = Command::new("curl");
    command
        .args(["--fail", "--silent", "--show-error", "--globoff", "--retry", "2"])
        .args(["--location", "--proto-redir", "=https"])
        // Gives up on a stalled transfer, however large the file.
        .args(["--connect-timeout", "30", "--speed-time", "60", "--url", url]);
    if url.starts_with("http://127.0.0.1:") {
        // A proxy from the environment could not reach this machine's loopback.
        command.args(["--noproxy", "127.0.0.1"]);
    }
    command
}

fn sha256_of(path: &Path) -> Result<String> {
    let mut reader = BufReader::new(File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

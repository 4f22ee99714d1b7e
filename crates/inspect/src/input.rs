//! Opens the user's files, and says what is wrong with them.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

/// A dump of 50,000 real pods takes about half of this as YAML.
pub(crate) const MAX_FILE_MEBIBYTES: u64 = 900;
const MAX_FILES: usize = 100_000;

/// Input that cannot be used, with where it is and what to do. It is safe to print on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", printable(.0))]
pub struct InputError(String);

impl InputError {
    pub(crate) fn new(place: impl Display, problem: impl Display) -> Self {
        Self(format!("{place}: {problem}"))
    }
}

/// One line of `text`, with the control characters that a terminal would obey spelt out.
pub(crate) fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars()
            .try_for_each(|c| if c.is_control() { c.escape_default().fmt(f) } else { c.fmt(f) })
    })
}

/// The text of the file at `path`, or of standard input for `-`. Reading past `mebibytes` fails.
pub(crate) fn open(path: &Path, mebibytes: u64) -> Result<impl Read + use<>, InputError> {
    let failed = |error| InputError::new(path.display(), error);
    let (source, size): (Box<dyn Read>, _) = if path == Path::new("-") {
        // A pipe has no size, but a redirected file does.
        (Box::new(io::stdin()), std::fs::metadata("/dev/stdin").map_or(0, |it| it.len()))
    } else {
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        (Box::new(file), size)
    };
    let limited = Limited { source, mebibytes, read: 0 };
    limited.check(size).map_err(failed)?;
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).build(limited))
}

struct Limited {
    source: Box<dyn Read>,
    mebibytes: u64,
    read: u64,
}

impl Limited {
    fn check(&self, size: u64) -> io::Result<()> {
        let problem = || io::Error::other(format!("it is larger than {} MiB", self.mebibytes));
        if size > self.mebibytes << 20 { Err(problem()) } else { Ok(()) }
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.read += count as u64;
        self.check(self.read).map(|()| count)
    }
}

/// The YAML and JSON files in `folder` and below, by name. Hidden ones are left out.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map_err(|error| InputError::new(folder.display(), error))?.into_path();
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.ends_with("Chart.yaml") {
            let fix = "this is a Helm chart: pipe the output of `helm template` to `plan -f -`";
            return Err(InputError::new(path.display(), fix));
        }
        if ["yaml", "yml", "json"].iter().any(|it| ending == *it) && path.is_file() {
            files.push(path);
        }
        if files.len() > MAX_FILES {
            return Err(InputError::new(
                folder.display(),
                format_args!("it has over {MAX_FILES} files"),
            ));
        }
    }
    Ok(files)
}

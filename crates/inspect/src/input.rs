//! Reads the user's files, and says what is wrong with them.

use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Several times a dump of a large cluster's workloads.
const MAX_FILE_MEBIBYTES: u64 = 64;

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

/// The text of the file at `path`, or of standard input for `-`.
pub(crate) fn read(path: &Path) -> Result<String, InputError> {
    let failed = |problem: &dyn Display| InputError::new(path.display(), problem);
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(|error| failed(&error))?)
    };
    let limit = MAX_FILE_MEBIBYTES << 20;
    let mut limited = source.take(limit + 1);
    let text = std::io::read_to_string(
        DecodeReaderBytesBuilder::new().strip_bom(true).build(&mut limited),
    );
    if limited.limit() == 0 {
        return Err(failed(&format_args!("it is larger than {MAX_FILE_MEBIBYTES} MiB: split it")));
    }
    text.map_err(|error| failed(&error))
}

//! Messages for the operator.

use std::fmt::Display;
use std::io::{self, Write};

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that has been closed.
pub(crate) fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "kv: {message}");
}

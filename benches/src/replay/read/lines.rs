//! Numbered lines of text, with a limit on their length.

use std::io::BufRead;
use std::mem;

use anyhow::ensure;

/// The most bytes in a row, with the blank lines before it.
pub(in crate::replay) const MAX_ROW_BYTES: usize = 1 << 20;

/// Ends a line at each LF, CRLF or CR.
pub(super) struct Lines<R> {
    input: R,
    /// The current line, with an LF for its end.
    line: Vec<u8>,
    number: usize,
    /// Whether the last byte read was a CR, so that an LF now is part of the same line end.
    after_cr: bool,
    /// The line on which the current row starts, and the bytes that it has taken.
    row: (usize, usize),
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, line: Vec::new(), number: 0, after_cr: false, row: (0, 0) }
    }

    /// Moves to the next line that is not blank, and returns its number.
    pub(super) fn start_row(&mut self) -> anyhow::Result<Option<usize>> {
        self.row.1 = 0;
        loop {
            self.row.0 = self.number + 1;
            if !self.continue_row()? {
                return Ok(None);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(self.number));
            }
        }
    }

    /// Moves to the next line, if there is one.
    pub(super) fn continue_row(&mut self) -> anyhow::Result<bool> {
        self.line.clear();
        if mem::take(&mut self.after_cr) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        if self.input.fill_buf()?.is_empty() {
            return Ok(false);
        }
        loop {
            let bytes = self.input.fill_buf()?;
            let end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            self.after_cr = end.is_some_and(|end| bytes[end] == b'\r');
            let length = end.map_or(bytes.len(), |end| end + 1);
            self.input.consume(length);
            self.row.1 += length;
            ensure!(
                self.row.1 <= MAX_ROW_BYTES,
                "line {}: the row is longer than the limit of {} MiB",
                self.row.0,
                MAX_ROW_BYTES >> 20
            );
            if end.is_some() || length == 0 {
                self.line.push(b'\n');
                self.number += 1;
                return Ok(true);
            }
        }
    }

    /// The current line, which ends with an LF.
    pub(super) fn text(&self) -> anyhow::Result<&str> {
        Ok(str::from_utf8(&self.line)?)
    }
}

//! Rows of delimited text, each with the line that it starts on.

use std::io::{self, BufRead, Read};
use std::mem;

use anyhow::ensure;
use csv::ByteRecord;

/// The most bytes in a row, with the blank lines before it.
pub(in crate::replay) const MAX_ROW_BYTES: usize = 1 << 20;

pub(super) struct Rows<R> {
    reader: csv::Reader<Lines<io::Chain<R, &'static [u8]>>>,
    record: ByteRecord,
}

pub(super) struct Row<'a> {
    record: &'a ByteRecord,
    line: usize,
}

impl<R: BufRead> Rows<R> {
    pub(super) fn new(input: R, delimiter: u8) -> Self {
        // With a final newline, only an open quote can make a row run into the end of the input.
        let input = input.chain(&b"\n"[..]);
        let lines = Lines { input, line_ends: 0, after_cr: false, row_bytes: 0, ended: false };
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { reader: builder.from_reader(lines), record: ByteRecord::new() }
    }

    pub(super) fn next(&mut self) -> anyhow::Result<Option<Row<'_>>> {
        self.reader.get_mut().row_bytes = 0;
        let found = self.reader.read_byte_record(&mut self.record)?;
        let lines = self.reader.get_ref();
        // A row that was cut short has no line end of its own among those counted.
        let last_line = if lines.ended { lines.line_ends + 1 } else { lines.line_ends };
        let line = last_line - self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count();
        ensure!(
            lines.row_bytes <= MAX_ROW_BYTES,
            "line {line}: the row is longer than the limit of {} MiB",
            MAX_ROW_BYTES >> 20
        );
        ensure!(
            !(found && lines.ended),
            "line {line}, column {}: a quote is never closed",
            self.record.len()
        );
        Ok(found.then_some(Row { record: &self.record, line }))
    }
}

impl Row<'_> {
    pub(super) fn line(&self) -> usize {
        self.line
    }

    /// How many fields it has, up to the last that is not blank.
    pub(super) fn width(&self) -> usize {
        let blanks = self.record.iter().rev().take_while(|field| field.trim_ascii().is_empty());
        self.record.len() - blanks.count()
    }

    pub(super) fn field(&self, index: usize) -> Option<std::borrow::Cow<'_, str>> {
        self.record.get(index).map(String::from_utf8_lossy)
    }

    pub(super) fn fields(&self) -> Vec<String> {
        self.record.iter().map(|field| String::from_utf8_lossy(field).trim().to_owned()).collect()
    }
}

/// Feeds the parser a line at a time, with LF for each LF, CRLF or CR, and stops at the limit on a
/// row.
///
/// The parser's own line numbers are off after a blank line or a CR, and it has no limit.
struct Lines<R> {
    input: R,
    /// How many line ends have been fed.
    line_ends: usize,
    /// Whether the last byte read was a CR, so that an LF now is part of the same line end.
    after_cr: bool,
    row_bytes: usize,
    ended: bool,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if mem::take(&mut self.after_cr) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        let bytes = self.input.fill_buf()?;
        let bytes = &bytes[..bytes.len().min(into.len())];
        if bytes.is_empty() || self.row_bytes > MAX_ROW_BYTES {
            self.ended = true;
            return Ok(0);
        }
        let line_end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let length = line_end.map_or(bytes.len(), |index| index + 1);
        into[..length].copy_from_slice(&bytes[..length]);
        if let Some(index) = line_end {
            self.after_cr = mem::replace(&mut into[index], b'\n') == b'\r';
            self.line_ends += 1;
        }
        self.input.consume(length);
        self.row_bytes += length;
        Ok(length)
    }
}

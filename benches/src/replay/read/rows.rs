//! Rows of delimited text, each with the line that it starts on.

use std::io::{self, BufRead, Read};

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
    last_line: usize,
}

impl<R: BufRead> Rows<R> {
    pub(super) fn new(input: R, delimiter: u8) -> Self {
        // With a final newline, only an open quote can make a row run into the end of the input.
        let input = input.chain(&b"\n"[..]);
        let lines = Lines { input, line: 0, mid_line: false, row_bytes: 0, ended: false };
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { reader: builder.from_reader(lines), record: ByteRecord::new() }
    }

    pub(super) fn next(&mut self) -> anyhow::Result<Option<Row<'_>>> {
        let lines = self.reader.get_mut();
        lines.row_bytes = 0;
        let line = lines.line + 1;
        let found = self.reader.read_byte_record(&mut self.record)?;
        let lines = self.reader.get_ref();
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
        Ok(found.then_some(Row { record: &self.record, last_line: lines.line }))
    }
}

impl Row<'_> {
    pub(super) fn line(&self) -> usize {
        self.last_line - self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count()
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

/// Feeds the parser a line at a time, and stops at the limit on a row.
///
/// The parser's own line numbers are off after a blank line or a CRLF, and it has no limit.
struct Lines<R> {
    input: R,
    /// The number of the line last fed.
    line: usize,
    mid_line: bool,
    row_bytes: usize,
    ended: bool,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.input.fill_buf()?;
        let bytes = &bytes[..bytes.len().min(into.len())];
        if bytes.is_empty() || self.row_bytes > MAX_ROW_BYTES {
            self.ended = true;
            return Ok(0);
        }
        let newline = bytes.iter().position(|&byte| byte == b'\n');
        let length = newline.map_or(bytes.len(), |index| index + 1);
        into[..length].copy_from_slice(&bytes[..length]);
        self.input.consume(length);
        self.line += usize::from(!self.mid_line);
        self.mid_line = newline.is_none();
        self.row_bytes += length;
        Ok(length)
    }
}

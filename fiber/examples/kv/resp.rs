//! The Redis serialization protocol, as far as this server needs it.

use std::io::{self, BufRead, Read, Write};

use crate::inline;

/// The most bytes that the words of one request may add up to.
pub(crate) const MAX_REQUEST: usize = 1 << 20;
const MAX_WORDS: usize = 1024;
const MAX_LINE: u64 = 4096;

pub(crate) enum Reply {
    Status(&'static str),
    Error(String),
    Count(usize),
    Value(Option<Vec<u8>>),
}

impl Reply {
    pub(crate) fn write_to(&self, output: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Status(status) => write!(output, "+{status}\r\n"),
            Self::Error(message) => write!(output, "-ERR {message}\r\n"),
            Self::Count(count) => write!(output, ":{count}\r\n"),
            Self::Value(None) => output.write_all(b"$-1\r\n"),
            Self::Value(Some(value)) => {
                write!(output, "${}\r\n", value.len())?;
                output.write_all(value)?;
                output.write_all(b"\r\n")
            }
        }
    }
}

/// Reads the words of one request: an array of strings, or a line as typed into `telnet`.
///
/// A malformed, oversized or HTTP request is `InvalidData`, and the end of the input
/// `UnexpectedEof`.
pub(crate) fn read_request(input: &mut impl BufRead) -> io::Result<Vec<Vec<u8>>> {
    let line = read_line(input)?;
    if !line.starts_with(b"*") {
        return inline::parse(&line).map_err(|problem| invalid(problem.into()));
    }
    let count = parse_length(&line, b'*')?;
    if count > MAX_WORDS {
        return Err(invalid(format!("more than {MAX_WORDS} words")));
    }
    let mut budget = MAX_REQUEST;
    (0..count).map(|_| read_word(input, &mut budget)).collect()
}

fn read_word(input: &mut impl BufRead, budget: &mut usize) -> io::Result<Vec<u8>> {
    let len = parse_length(&read_line(input)?, b'$')?;
    *budget = budget
        .checked_sub(len)
        .ok_or_else(|| invalid(format!("a request of more than {MAX_REQUEST} bytes")))?;
    let mut word = vec![0; len + 2];
    input.read_exact(&mut word)?;
    if !word.ends_with(b"\r\n") {
        return Err(invalid(format!("a string longer than the stated {len} bytes")));
    }
    word.truncate(len);
    Ok(word)
}

fn read_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    let mut limited = input.take(MAX_LINE);
    limited.read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => Ok(line),
        _ if limited.limit() == 0 => Err(invalid(format!("a line of more than {MAX_LINE} bytes"))),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

fn parse_length(line: &[u8], mark: u8) -> io::Result<usize> {
    line.strip_prefix(&[mark])
        .and_then(|digits| str::from_utf8(digits).ok()?.trim_end().parse().ok())
        .ok_or_else(|| invalid(format!("expected '{}' and a length", char::from(mark))))
}

fn invalid(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

//! Sorts the lines of files, or of standard input, by their bytes, as `LC_ALL=C sort` would.
//!
//! ```text
//! cargo run --release -p shiftwork-pool --example sort -- FILE...
//! ```
//!
//! The lines are slices of one buffer, which the two sides of each `join` borrow.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use shiftwork_pool::{ThreadPool, ThreadPoolHandle};

/// The standard library's sort is the better one for this many lines. Joins need no cut-off.
const FEW: usize = 4096;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.push("-".into());
    }
    let mut text = Vec::new();
    for path in paths {
        let read = match path.as_os_str() == "-" {
            true => append(&mut text, io::stdin()),
            false => File::open(&path).and_then(|file| append(&mut text, file)),
        };
        if let Err(error) = read {
            eprintln!("sort: {}: {error}", path.display());
            return Ok(ExitCode::from(2));
        }
    }
    let pool = ThreadPool::builder().name("sort").build()?;
    match write_sorted(&pool, &text, io::stdout().lock()) {
        Ok(()) => return Ok(ExitCode::SUCCESS),
        // The reader has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(error) => eprintln!("sort: cannot write: {error}"),
    }
    Ok(ExitCode::from(2))
}

/// Adds all of `input` to `text`, and ends its last line.
fn append(text: &mut Vec<u8>, mut input: impl Read) -> io::Result<()> {
    input.read_to_end(text)?;
    if text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
    Ok(())
}

fn write_sorted(pool: &ThreadPoolHandle, text: &[u8], output: impl Write) -> io::Result<()> {
    let mut lines: Vec<_> = text.split(|&byte| byte == b'\n').collect();
    // Nothing follows the last line break.
    lines.pop();
    sort(pool, &mut lines);
    let mut output = BufWriter::with_capacity(64 << 10, output);
    for line in lines {
        output.write_all(line)?;
        output.write_all(b"\n")?;
    }
    output.flush()
}

/// Splits at the median, so that no input makes the two sides uneven.
fn sort<T: Ord + Send>(pool: &ThreadPoolHandle, items: &mut [T]) {
    if items.len() <= FEW {
        return items.sort_unstable();
    }
    let (before, _, after) = items.select_nth_unstable(items.len() / 2);
    pool.join(|| sort(pool, before), || sort(pool, after));
}

#[cfg(test)]
fn sorted(inputs: &[&[u8]]) -> Vec<u8> {
    let (mut text, mut output) = (Vec::new(), Vec::new());
    inputs.iter().for_each(|&input| append(&mut text, input).unwrap());
    write_sorted(&ThreadPool::builder().workers(2).build().unwrap(), &text, &mut output).unwrap();
    output
}

#[test]
fn lines_are_bytes_and_the_last_needs_no_line_break() {
    assert_eq!(sorted(&[b""]), b"");
    assert_eq!(sorted(&[b"\xff\na\tb\n\na", b"", b"B\r\n"]), b"\nB\r\na\na\tb\n\xff\n");
}

#[cfg(unix)]
#[test]
fn a_real_file_comes_out_as_it_does_from_sort() {
    let path = std::env::current_exe().unwrap();
    let expected = std::process::Command::new("sort").env("LC_ALL", "C").arg(&path).output();
    let output = sorted(&[&std::fs::read(path).unwrap()]);
    assert!(output == expected.unwrap().stdout);
}

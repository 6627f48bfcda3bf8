//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would.
//!
//! ```text
//! cargo run --release -p shiftwork-pool --example checksum -- [--sorted] DIR
//! ```
//!
//! Each directory is a task that spawns a task for each entry, so the lines come in no order. With
//! `--sorted`, one thread walks the tree in the order of the paths' bytes, and `map` keeps the lines
//! in that order. They are printed as they come, and only a window of them is ever held.
//!
//! Symbolic links inside the tree are not followed. A path that cannot be read is reported, and the
//! rest goes on.

use std::cmp::Reverse;
use std::error::Error;
use std::fs::{self, File, FileType};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use sha2::{Digest, Sha256};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{ThreadPool, ThreadPoolHandle};

/// How far the other files may get ahead of a large one.
const WINDOW: usize = 1024;

static FAILED: AtomicBool = AtomicBool::new(false);

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (flags, roots): (Vec<_>, Vec<_>) =
        std::env::args_os().skip(1).partition(|argument| argument == "--sorted");
    if roots.is_empty() {
        eprintln!("usage: checksum [--sorted] DIR...");
        return Ok(ExitCode::from(2));
    }
    let pool = ThreadPool::builder().name("checksum").build()?;
    let roots = roots.into_iter().map(|root| entry(root.into()));
    if flags.is_empty() {
        roots.for_each(|root| visit(&pool, root));
    } else {
        let checksum = |(path, found): (PathBuf, io::Result<()>)| {
            (found.and_then(|()| checksum_line(&path)), path)
        };
        for result in pool.map(files_in_order(roots.collect()), WINDOW, checksum) {
            let (line, path) = result?;
            report(&path, line.map(print));
        }
    }
    // Finishes the backlog, and all the tasks that it spawns.
    pool.shutdown();
    Ok(if FAILED.load(Ordering::Relaxed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

type Entry = (PathBuf, io::Result<FileType>);

fn entry(root: PathBuf) -> Entry {
    let kind = fs::metadata(&root).map(|metadata| metadata.file_type());
    (root, kind)
}

fn visit(pool: &ThreadPoolHandle, (path, kind): Entry) {
    let children = pool.clone();
    let task = move || {
        let visited = kind.and_then(|kind| match kind {
            kind if kind.is_dir() => list(&path, |entry| visit(&children, entry)),
            kind if kind.is_file() => checksum_line(&path).map(print),
            _ => Ok(()),
        });
        report(&path, visited);
    };
    pool.execute(task).expect("an unbounded pool takes its own tasks, even as it shuts down");
}

/// Each file under `roots`, and each path that cannot be read. It lists a directory only on reaching it.
fn files_in_order(mut roots: Vec<Entry>) -> impl Iterator<Item = (PathBuf, io::Result<()>)> {
    sort_last_first(&mut roots);
    let mut stack = roots;
    std::iter::from_fn(move || {
        loop {
            match stack.pop()? {
                (path, Ok(kind)) if kind.is_dir() => {
                    let older = stack.len();
                    let listed = list(&path, |entry| stack.push(entry));
                    sort_last_first(&mut stack[older..]);
                    if listed.is_err() {
                        return Some((path, listed));
                    }
                }
                (_, Ok(kind)) if !kind.is_file() => {}
                (path, kind) => return Some((path, kind.map(drop))),
            }
        }
    })
}

/// A directory sorts as the paths in it do, with a slash after its name: `a.txt` precedes `a/b`.
fn sort_last_first(entries: &mut [Entry]) {
    entries.sort_by_cached_key(|(path, kind)| {
        let slash = if kind.as_ref().is_ok_and(FileType::is_dir) { "/" } else { "" };
        Reverse([path.as_os_str().as_encoded_bytes(), slash.as_bytes()].concat())
    });
}

fn list(directory: &Path, mut found: impl FnMut(Entry)) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        found((entry.path(), entry.file_type()));
    }
    Ok(())
}

fn report(path: &Path, result: io::Result<()>) {
    if let Err(error) = result {
        eprintln!("checksum: {}: {error}", path.display());
        FAILED.store(true, Ordering::Relaxed);
    }
}

fn checksum_line(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(line(&hasher.finalize(), path))
}

fn print(line: Vec<u8>) {
    if let Err(error) = io::stdout().write_all(&line) {
        // Nobody can hear of the other files either.
        if error.kind() != io::ErrorKind::BrokenPipe {
            eprintln!("checksum: cannot write: {error}");
        }
        std::process::exit(1);
    }
}

/// A name with a backslash or a line break is escaped, and its line begins with a backslash.
fn line(digest: &[u8], path: &Path) -> Vec<u8> {
    let name = path.as_os_str().as_encoded_bytes();
    let escape = |byte| match byte {
        &b'\\' => &b"\\\\"[..],
        &b'\n' => b"\\n",
        &b'\r' => b"\\r",
        other => std::slice::from_ref(other),
    };
    let escaped: Vec<u8> = name.iter().flat_map(escape).copied().collect();
    let mark = if escaped == name { "" } else { "\\" };
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    [mark.as_bytes(), hex.as_bytes(), b"  ", &escaped, b"\n"].concat()
}

#[test]
fn a_line_is_spelt_as_sha256sum_spells_it() {
    assert_eq!(line(&[0x0a, 0xff], Path::new("a b")), b"0aff  a b\n");
    assert_eq!(line(&[0x0a], Path::new("a\\b\nc")), b"\\0a  a\\\\b\\nc\n");
}

#[cfg(unix)]
#[test]
fn the_sorted_walk_follows_the_bytes_of_whole_paths() {
    let root = tempfile::tempdir().unwrap();
    let paths = ["B", "a-b/c", "a.txt", "a/b/c", "a/c", "a0"].map(|name| root.path().join(name));
    for path in paths.iter().rev() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    let walked = files_in_order(vec![entry(root.path().into())]).map(|(path, _)| path);
    assert_eq!(Vec::from_iter(walked), paths);
}

//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would, in no order.
//!
//! ```text
//! cargo run --release -p shiftwork-pool --example checksum -- DIR
//! ```
//!
//! Each directory is a task that spawns a task for each entry. Symbolic links inside the tree are
//! not followed. A path that cannot be read is reported, and the rest goes on.

use std::error::Error;
use std::fs::{self, File, FileType};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use sha2::{Digest, Sha256};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{ThreadPool, ThreadPoolHandle};

static FAILED: AtomicBool = AtomicBool::new(false);

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let roots: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if roots.is_empty() {
        eprintln!("usage: checksum DIR...");
        return Ok(ExitCode::from(2));
    }
    let pool = ThreadPool::builder().name("checksum").build()?;
    for root in roots {
        let kind = fs::metadata(&root).map(|metadata| metadata.file_type());
        visit(&pool, root, kind);
    }
    // Finishes the backlog, and all the tasks that it spawns.
    pool.shutdown();
    Ok(if FAILED.load(Ordering::Relaxed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn visit(pool: &ThreadPoolHandle, path: PathBuf, kind: io::Result<FileType>) {
    let children = pool.clone();
    let task = move || {
        let visited = kind.and_then(|kind| match kind {
            kind if kind.is_dir() => list(&children, &path),
            kind if kind.is_file() => print_checksum(&path),
            _ => Ok(()),
        });
        if let Err(error) = visited {
            eprintln!("checksum: {}: {error}", path.display());
            FAILED.store(true, Ordering::Relaxed);
        }
    };
    pool.execute(task).expect("an unbounded pool takes its own tasks, even as it shuts down");
}

fn list(pool: &ThreadPoolHandle, directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        visit(pool, entry.path(), entry.file_type());
    }
    Ok(())
}

fn print_checksum(path: &Path) -> io::Result<()> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    if let Err(error) = io::stdout().write_all(&line(&hasher.finalize(), path)) {
        // Nobody can hear of the other files either.
        if error.kind() != io::ErrorKind::BrokenPipe {
            eprintln!("checksum: cannot write: {error}");
        }
        std::process::exit(1);
    }
    Ok(())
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

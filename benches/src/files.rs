//! The files that a command reads and writes.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};

/// Checks, before any work is done, that no output would overwrite the input or another output, and
/// that the output file has a directory to go in. Standard output is always one of the outputs.
///
/// Files are compared by device and inode, so links and other spellings of a path are seen through.
pub(crate) fn check(input: Option<&Path>, output: Option<&Path>) -> anyhow::Result<()> {
    let named = |role: &str, path: Option<&Path>| {
        let path = path?;
        Some((format!("the {role} {}", path.display()), identity::of_path(path)?))
    };
    let stdout = identity::of_stdout().map(|identity| ("standard output".to_owned(), identity));
    let files: Vec<_> =
        [named("input", input), named("output", output), stdout].into_iter().flatten().collect();
    for (index, (name, identity)) in files.iter().enumerate() {
        if let Some((other, _)) = files[..index].iter().find(|(_, other)| other == identity) {
            bail!("{name} would overwrite {other}: they are the same file");
        }
    }
    output.map_or(Ok(()), |path| check_place(path).with_context(|| cannot_write(path)))
}

/// Writes a file, naming it in the error.
pub(crate) fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).with_context(|| cannot_write(path))
}

fn check_place(path: &Path) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "it is a directory");
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    ensure!(directory.is_none_or(Path::is_dir), "its directory does not exist");
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file's device and number. Only a regular file has them: a terminal, a pipe or `/dev/null` holds
/// nothing to overwrite.
#[cfg(unix)]
mod identity {
    use std::fs::{File, Metadata};
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    pub(super) fn of_path(path: &Path) -> Option<(u64, u64)> {
        of(&path.metadata().ok()?)
    }

    pub(super) fn of_stdout() -> Option<(u64, u64)> {
        of(&File::from(std::io::stdout().as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }

    fn of(file: &Metadata) -> Option<(u64, u64)> {
        file.is_file().then(|| (file.dev(), file.ino()))
    }
}

#[cfg(windows)]
mod identity {
    use std::path::Path;

    use winapi_util::{AsHandleRef, Handle, HandleRef, file};

    pub(super) fn of_path(path: &Path) -> Option<(u64, u64)> {
        of(&path.is_file().then(|| Handle::from_path(path))?.ok()?.as_handle_ref())
    }

    pub(super) fn of_stdout() -> Option<(u64, u64)> {
        of(&HandleRef::stdout())
    }

    fn of(handle: &HandleRef) -> Option<(u64, u64)> {
        let found = file::typ(handle).ok()?.is_disk().then(|| file::information(handle))?.ok()?;
        Some((found.volume_serial_number(), found.file_index()))
    }
}

//! The write-ahead log: a magic line, then one record for each write.
//!
//! A record is four little-endian `u32`s, the key and the value. The numbers are the length of the
//! key, that of the value, the checksum of both strings, and the checksum of those three numbers.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

pub(crate) const MAGIC: &[u8] = b"shiftwork kv log 1\n";
const HEADER: usize = 16;

pub(crate) type Entry = (Vec<u8>, Vec<u8>);
pub(crate) type Entries = HashMap<Vec<u8>, Vec<u8>>;

pub(crate) struct Log {
    file: File,
    /// How many bytes `open` removed from the end.
    pub(crate) torn_bytes: usize,
}

impl Log {
    /// Opens or creates the log, and reads it back.
    ///
    /// A crash can leave a torn tail: the file ends early, or has grown but holds zeros from some
    /// point on. The record that this tore was never acknowledged, and is removed.
    /// Any other damage is an error, and the file is left as it is.
    pub(crate) fn open(path: &Path) -> io::Result<(Self, Entries)> {
        let mut options = File::options();
        let mut file = options.read(true).append(true).create(true).open(path)?;
        lock(&file)
            .map_err(|error| io::Error::other(format!("is another server using it? {error}")))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let (mut entries, mut torn_bytes) = (Entries::new(), 0);
        // The first line is on disk before any record, so a longer file cannot have it torn.
        if bytes.len() <= MAGIC.len() && MAGIC.starts_with(&bytes[..zeros_start(&bytes)]) {
            if bytes != MAGIC {
                file.set_len(0)?;
                file.write_all(MAGIC)?;
            }
        } else {
            let end = replay(&bytes, &mut entries)?;
            file.set_len(end as u64)?;
            torn_bytes = bytes.len() - end;
        }
        file.sync_all()?;
        // A new file is not durable until its directory is.
        File::open(path.canonicalize()?.with_file_name(""))?.sync_all()?;
        Ok((Self { file, torn_bytes }, entries))
    }

    /// Returns once all of `batch` is on disk.
    pub(crate) fn append(&mut self, batch: &[Entry]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (key, value) in batch {
            let numbers = [key.len() as u32, value.len() as u32, checksum(key, value)];
            let numbers = numbers.map(u32::to_le_bytes);
            let header_sum = crc32fast::hash(numbers.as_flattened()).to_le_bytes();
            for part in [numbers.as_flattened(), &header_sum, key, value] {
                bytes.extend_from_slice(part);
            }
        }
        self.file.write_all(&bytes)?;
        self.file.sync_data()
    }
}

/// Applies the whole records in `log`, and returns where they end.
fn replay(log: &[u8], entries: &mut Entries) -> io::Result<usize> {
    if !log.starts_with(MAGIC) {
        return Err(io::Error::other("this is not a kv log"));
    }
    let (mut offset, written) = (MAGIC.len(), zeros_start(log));
    while offset < log.len() {
        match parse_record(&log[offset..]) {
            Ok((key, value)) => {
                entries.insert(key.to_vec(), value.to_vec());
                offset += HEADER + key.len() + value.len();
            }
            // No header is all zeros, so no record follows one that reaches into the zeros.
            Err(len) if offset.saturating_add(len) > written => break,
            Err(_) => {
                return Err(io::Error::other(format!("the record at byte {offset} is damaged")));
            }
        }
    }
    Ok(offset)
}

/// Returns the key and value of the record that begins `bytes`. If it is incomplete or fails a
/// check, returns its length, or only that of a header if the header cannot be trusted.
fn parse_record(bytes: &[u8]) -> Result<(&[u8], &[u8]), usize> {
    let (header, body) = bytes.split_first_chunk::<HEADER>().ok_or(HEADER)?;
    let (numbers, _) = header.as_chunks();
    let [key_len, value_len, sum, header_sum] =
        std::array::from_fn(|i| u32::from_le_bytes(numbers[i]));
    if crc32fast::hash(&header[..HEADER - 4]) != header_sum {
        return Err(HEADER);
    }
    let len = key_len as usize + value_len as usize;
    let strings = body.get(..len).map(|strings| strings.split_at(key_len as usize));
    strings.filter(|(key, value)| checksum(key, value) == sum).ok_or(HEADER + len)
}

/// Returns where the zeros at the end of `bytes` begin, or its length if there are none.
fn zeros_start(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)
}

fn checksum(key: &[u8], value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize()
}

/// `File::try_lock`, which needs Rust 1.89.
#[allow(unsafe_code)]
fn lock(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and no memory is passed.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

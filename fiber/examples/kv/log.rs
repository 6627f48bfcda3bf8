//! The write-ahead log: a magic line, then one record for each write.
//!
//! A record is four little-endian `u32`s, the key and the value. The numbers are the length of the
//! key, that of the value, the checksum of both strings, and the checksum of those three numbers.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::store::Entries;

const MAGIC: &[u8] = b"shiftwork kv log 1\n";
const HEADER: usize = 16;

pub(crate) type Entry = (Vec<u8>, Vec<u8>);

pub(crate) struct Log {
    file: File,
}

impl Log {
    /// Opens or creates the log, and reads it back.
    ///
    /// A record that was cut short by a crash was never acknowledged, and is removed. Any other
    /// damage is an error, and the file is left as it is.
    pub(crate) fn open(path: &Path) -> io::Result<(Self, Entries)> {
        let mut options = File::options();
        let mut file = options.read(true).append(true).create(true).open(path)?;
        file.try_lock()
            .map_err(|error| io::Error::other(format!("is another server using it? {error}")))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut entries = Entries::new();
        if let Some(unwritten) = MAGIC.strip_prefix(bytes.as_slice()) {
            file.write_all(unwritten)?;
        } else {
            file.set_len(replay(&bytes, &mut entries)? as u64)?;
        }
        file.sync_all()?;
        // A new file is not durable until its directory is.
        File::open(path.canonicalize()?.with_file_name(""))?.sync_all()?;
        Ok((Self { file }, entries))
    }

    /// Returns once all of `batch` is on disk.
    pub(crate) fn append(&mut self, batch: &[Entry]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (key, value) in batch {
            let numbers = [key.len() as u32, value.len() as u32, checksum(key, value)];
            let numbers = numbers.map(u32::to_le_bytes);
            let seal = crc32fast::hash(numbers.as_flattened()).to_le_bytes();
            for part in [numbers.as_flattened(), &seal, key, value] {
                bytes.extend_from_slice(part);
            }
        }
        self.file.write_all(&bytes)?;
        self.file.sync_data()
    }
}

/// Applies the whole records in `log`, and returns where they end.
fn replay(log: &[u8], entries: &mut Entries) -> io::Result<usize> {
    let mut rest =
        log.strip_prefix(MAGIC).ok_or_else(|| io::Error::other("this is not a kv log"))?;
    while let Some((header, body)) = rest.split_first_chunk::<HEADER>() {
        let offset = log.len() - rest.len();
        let damaged = || io::Error::other(format!("the record at byte {offset} is damaged"));
        let (numbers, _) = header.as_chunks();
        let [key_len, value_len, sum, seal] =
            std::array::from_fn(|i| u32::from_le_bytes(numbers[i]));
        if crc32fast::hash(&header[..HEADER - 4]) != seal {
            return Err(damaged());
        }
        let len = key_len as usize + value_len as usize;
        let Some((strings, next)) = body.split_at_checked(len) else {
            break;
        };
        let (key, value) = strings.split_at(key_len as usize);
        if checksum(key, value) != sum {
            return Err(damaged());
        }
        entries.insert(key.to_vec(), value.to_vec());
        rest = next;
    }
    Ok(log.len() - rest.len())
}

fn checksum(key: &[u8], value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize()
}

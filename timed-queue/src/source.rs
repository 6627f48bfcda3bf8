//! Whose counts a set of stats holds.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells one executor or queue from another that is published under the same name. It is not one of
/// the figures, so all sources compare equal.
#[derive(Clone, Copy, Default, Eq)]
pub struct Source(#[cfg_attr(not(feature = "metrics"), expect(dead_code))] pub(crate) u64);

impl Source {
    /// Creates a source unlike any other in the process.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Relaxed: only the uniqueness of the numbers matters.
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

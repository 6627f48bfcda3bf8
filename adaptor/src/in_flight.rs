//! How many tasks an adaptor forwards at once.

use std::num::NonZeroUsize;

/// One for each available core.
pub(crate) fn default_in_flight() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

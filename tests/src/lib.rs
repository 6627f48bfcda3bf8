//! Tests that span the Shiftwork crates, and what they share.

mod support;

pub use support::{Gate, HOUR, Log, OnDrop, PATIENCE, alone, guarded, until};

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../docs/fibers.md")]
struct Fibers;

//! Tests that span the Shiftwork crates.

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../docs/fibers.md")]
struct Fibers;

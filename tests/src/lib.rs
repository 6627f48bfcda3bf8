//! Tests that span the Shiftwork crates.

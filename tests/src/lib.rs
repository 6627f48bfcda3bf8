//! Tests that span the Shiftwork crates, and what they share.

mod cases;
pub mod clocks;
mod executors;
pub mod heap;
mod probe;
mod support;
mod waiting;

#[cfg(unix)]
pub use executors::fiber_thread;
pub use executors::{Kind, Owner, rayon_pool, thread_pool};
pub use probe::{Probe, Probed, yield_now};
pub use shiftwork_sync_queue::internal::harness::{OnDrop, PATIENCE, alone, guarded};
pub use support::{Gate, HOUR, Log, on_drop, until};
pub use waiting::{Background, Latch, eventually};

/// The manual's samples, as tests. The comparison tool has its own page.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/executors.md")]
    struct Executors;
    #[doc = include_str!("../../docs/fork-join.md")]
    struct ForkJoin;
    #[doc = include_str!("../../docs/async.md")]
    struct Async;
    #[doc = include_str!("../../docs/keys.md")]
    struct Keys;
    #[doc = include_str!("../../docs/overload.md")]
    struct Overload;
    #[doc = include_str!("../../docs/composing.md")]
    struct Composing;
    #[doc = include_str!("../../docs/migrating.md")]
    struct Migrating;
    #[cfg(unix)]
    #[doc = include_str!("../../docs/fibers.md")]
    struct Fibers;
}

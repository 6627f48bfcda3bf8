//! Fork-join on a [`ThreadPool`](crate::ThreadPool).
//!
//! | file | has |
//! |---|---|
//! | `join.rs`, `loops.rs` | the public methods |
//! | `history.rs` | which loops are too short to wake a worker for |
//! | `strand.rs` | what a thread does in a join, and when it offers a fork at all |
//! | `job.rs` | a fork's closure and result on the stack of its join, and the panics of both sides |
//! | `registry.rs` | the forks on offer, and the protocol by which one is handed over |
//! | `queue.rs` | the pool's queue, whose idle workers steal forks |

mod history;
mod job;
mod join;
mod loops;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod queue;
mod registry;
mod strand;

pub(crate) use queue::ForkQueue;

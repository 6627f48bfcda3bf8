//! Compares Shiftwork with its peers and replays traces through its queues.
//!
//! The program is [`Suite::standard`] and [`Suite::main`]. One of your own can add a queue to it, as
//! a [`Conduit`], or a job, as a [`Case`] measured with the functions in [`probe`].

mod case;
mod cases;
mod cli;
mod compare;
mod contenders;
mod files;
mod output;
pub mod probe;
mod replay;
mod startup;
mod suite;

pub use case::{Case, Contender, Group, Setup, Side, Unit};
pub use contenders::conduit::Conduit;
pub use suite::Suite;

#[cfg(doctest)]
#[doc = include_str!("../../docs/comparing.md")]
struct Comparing;

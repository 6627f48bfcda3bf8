//! Compares Shiftwork with its peers and replays traces through its queues.

mod case;
mod cases;
mod cli;
mod compare;
mod contenders;
mod output;
pub mod probe;
mod replay;
mod suite;

pub use case::{Case, Contender, Group, Setup, Side, Unit};
pub use contenders::conduit::Conduit;
pub use suite::Suite;

//! The promises of the queues, through their public API.

mod batches;
mod blocks;
mod conformance;
mod disciplines;
mod family;
mod futures;
mod kit;
mod lanes;
mod orders;
mod panics;
mod stealing;

//! Memory stays in proportion to what is live. Each test has a process of its own.

mod bursts;
mod cancels;
mod forks;
mod futures;
mod keys;
mod timers;

use shiftwork_tests::heap::Counting;

#[global_allocator]
static HEAP: Counting = Counting::new();

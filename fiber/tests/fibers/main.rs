//! The promises of the fiber crate, checked through its public interface.

#![cfg(unix)]
#![allow(unsafe_code)]

mod channels;
mod futures;
mod groups;
mod lifecycle;
mod locals;
mod locks;
mod memory;
mod queues;
mod readiness;
mod remote;
mod select;
mod semaphore;
mod shield;
mod sockets;
mod stacks;
mod support;
mod thread;
mod time;
mod turns;

use shiftwork_fiber as fiber;
use static_assertions::{assert_impl_all, assert_not_impl_any};

// The crate's unsafe code counts on these staying on their thread.
assert_not_impl_any!(fiber::Fiber: Send, Sync);
assert_not_impl_any!(fiber::Child<u8>: Send, Sync);
assert_not_impl_any!(fiber::Sender<u8>: Send, Sync);
assert_not_impl_any!(fiber::Receiver<u8>: Send, Sync);
assert_not_impl_any!(fiber::Condition: Send, Sync);
assert_not_impl_any!(fiber::Mutex<u8>: Send, Sync);
assert_not_impl_any!(fiber::Semaphore: Send, Sync);
assert_not_impl_any!(fiber::Permit: Send, Sync);
assert_not_impl_any!(fiber::Group<u8, u8>: Send, Sync);
assert_not_impl_any!(fiber::Select<'_, u8>: Send, Sync);
assert_not_impl_any!(fiber::net::TcpStream: Send, Sync);

assert_impl_all!(fiber::FiberThread: fiber::Executor);
assert_impl_all!(fiber::FiberThreadHandle: fiber::Executor, Clone);
assert_impl_all!(fiber::RemoteFiber: Send, Sync, Clone);
assert_impl_all!(fiber::RunError: std::error::Error, Send, Sync);
assert_impl_all!(fiber::GroupError<Box<dyn std::error::Error>>: std::error::Error);
assert_impl_all!(fiber::SpawnError: std::error::Error, Send, Sync);

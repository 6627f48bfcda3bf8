//! The promises of the fiber crate, checked through its public interface.

#![allow(unsafe_code)]

mod channels;
mod futures;
mod life;
mod locks;
mod sockets;
mod stacks;
mod support;
mod thread;
mod time;

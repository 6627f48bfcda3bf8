//! The states of a fiber.
//!
//! | from | to | when |
//! |---|---|---|
//! | | ready | it is spawned |
//! | ready | running | it reaches the front of the ready queue |
//! | running | ready | it yields, or starts a child at once |
//! | running | suspended | it waits |
//! | suspended | ready | the first of: what it waits for, its timer, a cancel |
//! | running | dead | its closure has returned or unwound |
//! | ready | dead | it was cancelled before it started, and a sweep removes it |

/// The state of a fiber.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// It has the thread.
    Running,
    /// It is queued for the thread.
    Ready,
    /// It waits for something.
    Suspended(WaitingFor),
    /// It has ended.
    Dead,
}

/// What a suspended fiber waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitingFor {
    /// The end of a [`sleep`](crate::sleep).
    Timer,
    /// A [`Fiber::wake`](crate::Fiber::wake), in [`park`](crate::park).
    Wake,
    /// The end of another fiber.
    Fiber,
    /// Room in a channel.
    Send,
    /// An item from a channel.
    Recv,
    /// A [`Condition`](crate::Condition).
    Condition,
    /// A [`Mutex`](crate::Mutex).
    Mutex,
    /// A future, or a task on some executor.
    Future,
    /// Input on a socket or another source.
    Readable,
    /// Room for output on a socket or another source.
    Writable,
}

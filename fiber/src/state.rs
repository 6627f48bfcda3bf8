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
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let child = fiber::spawn(|| Fiber::current().unwrap().state())?;
/// let fiber = child.fiber();
/// assert_eq!(fiber.state(), State::Ready);
/// assert_eq!(child.join()?, State::Running);
/// assert_eq!(fiber.state(), State::Dead);
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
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
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let (_sender, receiver) = fiber::channel::<u8>(1);
/// let consumer = fiber::spawn_now(move || receiver.recv())?;
/// assert_eq!(consumer.fiber().state(), State::Suspended(WaitingFor::Recv));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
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
    /// A future, a task on some executor, or the lookup of a name.
    Future,
    /// Input on a socket or another source.
    Readable,
    /// Room for output on a socket or another source.
    Writable,
    /// The first of the arms of a [`Select`](crate::Select).
    Select,
    /// The end of all the fibers of a [`Group`](crate::Group).
    Group,
    /// A permit of a [`Semaphore`](crate::Semaphore).
    Semaphore,
}

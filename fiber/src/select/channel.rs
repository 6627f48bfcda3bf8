//! The arms that send and receive. They wait in the channel's own lists, among its other waiters.

use super::{Arm, Select};
use crate::channel::{Receiver, Sender};
use crate::context::Context;
use crate::error::{SendError, WaitError};
use crate::state::WaitingFor;
use crate::wait_list::Entry;

impl<'a, R> Select<'a, R> {
    /// Adds an arm that receives an item. A channel that is closed and empty is always ready, and
    /// gives the handler [`WaitError::Closed`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    ///
    /// let main = || {
    ///     let ((_numbers, number), (words, word)) = (fiber::channel(1), fiber::channel(1));
    ///     words.send("three").unwrap();
    ///     Select::new().recv(&number, |n| n).recv(&word, |word| word.map(str::len)).wait()?
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(5));
    /// ```
    pub fn recv<T>(
        self,
        receiver: &'a Receiver<T>,
        handler: impl FnOnce(Result<T, WaitError>) -> R + 'a,
    ) -> Self {
        self.arm(RecvArm { receiver, entry: None }, handler)
    }

    /// Adds an arm that takes `item` and sends it. A closed channel is always ready, and gives the
    /// handler the item with [`WaitError::Closed`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    ///
    /// let main = || {
    ///     let ((full, _first), (roomy, second)) = (fiber::channel(0), fiber::channel(1));
    ///     let (mut kept, mut sent) = (Some('a'), Some('b'));
    ///     let select = Select::new().send(&full, &mut kept, drop).send(&roomy, &mut sent, drop);
    ///     select.wait().unwrap();
    ///     assert_eq!((kept, sent, second.recv()), (Some('a'), None, Ok('b')));
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn send<T>(
        self,
        sender: &'a Sender<T>,
        item: &'a mut Option<T>,
        handler: impl FnOnce(Result<(), SendError<T>>) -> R + 'a,
    ) -> Self {
        if item.is_none() {
            return self;
        }
        self.arm(SendArm { sender, item, entry: None }, handler)
    }
}

struct RecvArm<'a, T> {
    receiver: &'a Receiver<T>,
    entry: Option<Entry<'a, ()>>,
}

impl<T> Arm for RecvArm<'_, T> {
    type Output = Result<T, WaitError>;

    fn waiting_for(&self) -> WaitingFor {
        WaitingFor::Recv
    }

    fn attempt(&mut self, _: &Context<'_>) -> Option<Self::Output> {
        Some(self.receiver.try_recv())
            .filter(|result| !matches!(result, Err(WaitError::WouldBlock)))
    }

    fn register(&mut self, cx: &Context<'_>) {
        self.entry = Some(self.receiver.waiters().push(&cx.fiber, ()));
    }

    fn deregister(&mut self, cx: &Context<'_>) -> Option<Self::Output> {
        let has_claim = self.entry.take()?.remove().is_none();
        if !has_claim || (cx.fiber.is_interrupted() && self.receiver.pass_claim_on()) {
            return None;
        }
        Some(Ok(self.receiver.take_claimed()))
    }
}

struct SendArm<'a, T> {
    sender: &'a Sender<T>,
    /// Lent to the entry while there is one.
    item: &'a mut Option<T>,
    entry: Option<Entry<'a, T>>,
}

impl<T> Arm for SendArm<'_, T> {
    type Output = Result<(), SendError<T>>;

    fn waiting_for(&self) -> WaitingFor {
        WaitingFor::Send
    }

    fn attempt(&mut self, _: &Context<'_>) -> Option<Self::Output> {
        match self.sender.try_send(self.item.take()?) {
            Err(full) if full.reason() == WaitError::WouldBlock => {
                *self.item = Some(full.into_inner());
                None
            }
            sent_or_closed => Some(sent_or_closed),
        }
    }

    fn register(&mut self, cx: &Context<'_>) {
        self.entry = self.item.take().map(|item| self.sender.waiters().push(&cx.fiber, item));
    }

    fn deregister(&mut self, _: &Context<'_>) -> Option<Self::Output> {
        *self.item = self.entry.take()?.remove();
        self.item.is_none().then_some(Ok(()))
    }
}

//! What the compiler can check.

use std::error::Error;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use shiftwork_adaptor::*;
use shiftwork_pool::*;
use shiftwork_scheduler::{Handle, Scheduler, View};
use shiftwork_sync_queue::{
    FifoQueue, LaneError, LaneQueue, PopError, PriorityQueue, Queue, Ticket,
};
use shiftwork_timed_queue::{DeadlineQueue, DelayQueue, Receipt};
use static_assertions::{assert_impl_all, assert_not_impl_any, assert_obj_safe, const_assert};

macro_rules! each {
    ($bounds:tt: $($Type:ty),*) => { $(each!(@one $Type, $bounds);)* };
    (@one $Type:ty, [$($Bound:path),*]) => { assert_impl_all!($Type: $($Bound),*); };
}

/// Can be sent, but not shared or printed.
type Item = Box<dyn FnOnce() + Send>;

const_assert!(size_of::<Task>() <= 64);
assert_obj_safe!(Executor, Queue<Key = (), Item = u8, Output = u8>);
each!([Executor]: &dyn Executor, Box<dyn Executor>, Arc<dyn Executor>);

each!([Send, Sync, Debug]:
    FifoQueue<Item>, PriorityQueue<u8, Item>, LaneQueue<Item>, DelayQueue<Item>, DeadlineQueue<Item>,
    Task, JoinHandle<Item>, Receipt, Periodic, Unfinished, Scope<'static, 'static>
);
assert_not_impl_any!(FifoQueue<Rc<u8>>: Send, Sync);
assert_not_impl_any!(DelayQueue<Rc<u8>>: Send, Sync);
assert_impl_all!(JoinHandle<Item>: Future, Unpin);
each!([Copy, Send, Sync]: Ticket, Wait, Reason, Stats, DeadlineStats);

each!([Error, Send, Sync]:
    Refused<Task>, JoinError, PopError, BuildError, PeriodicError, LaneError, DeadlineError, Panic
);

each!([Executor, Debug]:
    ThreadPool, FifoPool, PriorityPool, ScheduledPool, DeadlinePool, SchedulingAdaptor,
    DeadlineAdaptor, SerialExecutor, ManualExecutor, Scheduler<FifoQueue<Task>>
);
each!([Executor, Debug, Clone]:
    ThreadPoolHandle, FifoPoolHandle, PriorityPoolHandle, PriorityView, TimerHandle, TimerView,
    DeadlineHandle, DeadlineView, SerialHandle, ManualHandle, InlineExecutor, FromRayon, FromTokio,
    Handle<FifoQueue<Task>>, View<LaneQueue<Task>>
);

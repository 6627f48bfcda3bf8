//! With the `tracing` feature, a task runs in its own span whatever else runs on its thread.

use std::sync::{Arc, Once};

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::{InlineExecutor, JoinHandle, SerialExecutor, Task, Wait};
#[cfg(unix)]
use shiftwork_fiber as fiber;
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{cases, rayon_pool, thread_pool};
use tracing::{Span, info_span};

type Name = Option<&'static str>;

fn subscribe() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    });
}

fn span_name() -> Name {
    Span::current().metadata().map(|span| span.name())
}

/// Has a task run to its end on the calling thread, in the middle of a task of the executor.
type Interleave = fn(&dyn Executor, Task, JoinHandle<Name>) -> Name;

const JOINED: Interleave = |executor, task, handle| {
    executor.submit(task, Wait::NONE).unwrap();
    handle.join().unwrap()
};
#[cfg(unix)]
const AWAITED: Interleave = |thread, task, handle| {
    thread.submit(task, Wait::NONE).unwrap();
    fiber::block_on(handle).unwrap().unwrap()
};
const NESTED: Interleave = |_, task, handle| JOINED(&InlineExecutor, task, handle);
const IN_A_TURN: Interleave =
    |_, task, handle| JOINED(&SerialExecutor::new(InlineExecutor), task, handle);
/// rayon runs what the first half has spawned before it gets to the second.
const IN_RAYON_JOIN: Interleave = |rayon, task, handle| {
    rayon::join(|| rayon.submit(task, Wait::NONE).unwrap(), || ());
    handle.join().unwrap()
};

fn a_task_that_runs_in_the_middle_of_another_has_its_own_span_or_none(
    executor: impl Executor + 'static,
    interleave: Interleave,
) {
    subscribe();
    let executor = Arc::new(executor);
    let spans = [info_span!("inner"), Span::none()];
    let others = spans.map(|span| span.in_scope(|| Task::with_handle(span_name)));
    let own = Arc::clone(&executor);
    let outer = move || others.map(|(task, handle)| [interleave(&own, task, handle), span_name()]);
    let seen = info_span!("outer").in_scope(|| executor.spawn(outer)).unwrap().join().unwrap();
    assert_eq!(seen, [[Some("inner"), Some("outer")], [None, Some("outer")]]);
}

cases!(guarded a_task_that_runs_in_the_middle_of_another_has_its_own_span_or_none {
    helping_join(thread_pool(1), JOINED),
    #[cfg(unix)]
    fiber_join(fiber_thread(), JOINED),
    #[cfg(unix)]
    fiber_await(fiber_thread(), AWAITED),
    nested_run(thread_pool(1), NESTED),
    serial_turn(thread_pool(1), IN_A_TURN),
    rayon_join(rayon_pool(1), IN_RAYON_JOIN),
});

#[cfg(unix)]
mod in_fibers {
    use std::time::Duration;

    use shiftwork_adaptor::SchedulingAdaptor;
    use shiftwork_tests::{Gate, Log, tests};

    use super::*;

    /// Submits two tasks that each yield until both have started and then some more, noting their span.
    fn tasks_that_take_turns_on_a_fiber_thread_keep_their_spans(
        wrap: fn(Arc<dyn Executor>) -> Arc<dyn Executor>,
    ) {
        subscribe();
        let thread = fiber_thread();
        let (executor, started) = (wrap(Arc::new(thread.handle())), Arc::new(()));
        let both_started = Arc::downgrade(&started);
        let spans = [(info_span!("first"), Arc::clone(&started)), (info_span!("second"), started)];
        let tasks = spans.map(|(span, started)| {
            let both_started = both_started.clone();
            let task = move || {
                drop(started);
                while both_started.strong_count() > 0 {
                    fiber::yield_now().unwrap();
                }
                [(); 4].map(|()| fiber::yield_now().map(|()| span_name()).unwrap())
            };
            span.in_scope(|| executor.spawn(task)).unwrap()
        });
        assert_eq!(
            tasks.map(|task| task.join().unwrap()),
            [[Some("first"); 4], [Some("second"); 4]]
        );
    }

    cases!(guarded tasks_that_take_turns_on_a_fiber_thread_keep_their_spans {
        submitted_directly(|thread| thread),
        forwarded(|thread| Arc::new(SchedulingAdaptor::new(thread).unwrap())),
    });

    tests! {
        fn a_periodic_task_that_is_suspended_lends_its_span_to_no_other_task() {
            subscribe();
            let (thread, log, gate) = (fiber_thread(), Log::default(), Gate::shut());
            let timers = SchedulingAdaptor::new(thread.handle()).unwrap();
            let (mut other, handle, noted) = (Some(Task::with_handle(span_name)), thread.handle(), log.clone());
            let (wait, mut gate) = (gate.waiter(), Some(gate));
            let beat = move || {
                if let Some((task, other)) = other.take() {
                    noted.note([AWAITED(&handle, task, other), span_name()]);
                    drop(gate.take());
                }
            };
            info_span!("beat").in_scope(|| timers.every(Duration::from_millis(1)).start(beat)).unwrap();
            wait();
            assert_eq!(log.take(), [[None, Some("beat")]]);
        }
    }
}

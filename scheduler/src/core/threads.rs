//! A worker thread, from its start to its end.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use super::worker::Logic;
use super::{Handle, Settings};
use crate::task::panic::{catch, ignore_panic};
use crate::{BuildError, Panic, Queue};

/// A worker's answer to its builder, once it has its logic or has failed to make it.
pub(super) type Started = mpsc::Sender<Result<(), Panic>>;

/// Starts the thread of one seat. `make` is called on that thread.
pub(super) fn spawn<Q, L>(
    root: &Handle<Q>,
    seat: usize,
    settings: &Settings,
    started: Started,
    make: impl FnOnce(&Handle<Q>) -> L + Send + 'static,
) -> Result<JoinHandle<()>, BuildError>
where
    Q: Queue + Send + Sync + 'static,
    L: Logic<Q>,
{
    let name = settings.name.as_deref().unwrap_or("shiftwork");
    let mut builder = thread::Builder::new().name(format!("{name}-{seat}"));
    if let Some(bytes) = settings.stack_size {
        builder = builder.stack_size(bytes);
    }
    let Settings { on_thread_start, on_thread_stop, punctual, .. } = settings.clone();
    let post = Post::new(root.clone());
    let run = move || {
        let handle = post.0.for_seat(seat);
        if punctual {
            tighten_timer_slack();
        }
        let logic = catch(|| {
            handle.queue().seat(seat);
            on_thread_start.inspect(|hook| hook(seat));
            make(&handle)
        });
        _ = started.send(logic.as_ref().map(drop).map_err(Panic::clone));
        drop(started);
        let Ok(mut logic) = logic else { return };
        handle.shared().work(seat, &mut logic);
        handle.shared().as_guest(|| {
            ignore_panic(|| drop(logic));
            ignore_panic(|| drop(on_thread_stop.inspect(|hook| hook(seat))));
        });
    };
    builder.spawn(run).map_err(BuildError::Spawn)
}

/// A thread's place in its executor's counts, given up however it ends or fails to start. It also
/// keeps the root handle alive, which is how a cancel finds the executor of a task from outside.
pub(super) struct Post<Q: Queue>(Handle<Q>);

impl<Q: Queue> Post<Q> {
    pub(super) fn new(root: Handle<Q>) -> Self {
        root.shared().life.add_thread();
        Self(root)
    }
}

impl<Q: Queue> Drop for Post<Q> {
    fn drop(&mut self) {
        let shared = self.0.shared();
        shared.life.remove_thread();
        shared.life.rest();
        shared.settle();
    }
}

/// Linux lets a timed wait run 50 µs over, to batch wake-ups, unless the thread asks otherwise.
#[allow(unsafe_code)]
fn tighten_timer_slack() {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: the call takes no pointer, and changes only this thread's timers.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
    }
}

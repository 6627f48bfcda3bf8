//! Tasks that end while their handles are inserted, and while the consumer goes to sleep.

use shiftwork_sync_queue::internal::sync::explore;
use shiftwork_sync_queue::internal::sync::loom::thread::spawn;

use crate::{JoinSet, Task};

#[test]
fn a_task_that_ends_during_its_insert_gives_one_result() {
    explore(4, || {
        let (task, handle) = Task::with_handle(|| 1);
        let (_queued, unfinished) = Task::with_handle(|| 2);
        let worker = spawn(|| task.run());
        let mut set = JoinSet::from_iter([handle, unfinished]);
        assert_eq!(set.join_next(), Some(Ok(1)));
        worker.join().unwrap();
        assert_eq!((set.try_join_next(), set.len()), (None, 1));
    });
}

#[test]
fn two_tasks_that_end_together_both_reach_a_waiting_consumer() {
    explore(2, || {
        let (tasks, mut set): (Vec<_>, JoinSet<u8>) =
            [1, 2].into_iter().map(|n| Task::with_handle(move || n)).unzip();
        let workers: Vec<_> = tasks.into_iter().map(|task| spawn(|| task.run())).collect();
        assert_eq!(std::iter::from_fn(|| set.join_next()).flatten().sum::<u8>(), 3);
        workers.into_iter().for_each(|worker| drop(worker.join().unwrap()));
    });
}

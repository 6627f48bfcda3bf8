//! Executors that borrow another's threads.

use super::submitters::{Load, small_closures};
use crate::contenders::Named;
use crate::contenders::channel_pool::{Channel, Crossfire, Kanal};
use crate::contenders::pool::Serial;
use crate::output::count;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let load = Load::new(setup, 1, 0);
    let title = format!("{} tasks, one at a time and in order", count(load.tasks));
    vec![
        Case::new(Group::Adaptors, "serial", title, Unit::Ns)
            .also_in(Group::Timers)
            .ours(Serial::NAME, move || small_closures::<Serial>(setup.workers, load))
            .peer("crossbeam-channel + a thread", move || small_closures::<Channel>(1, load))
            .peer("kanal + a thread", move || small_closures::<Kanal>(1, load))
            .peer("crossfire + a thread", move || small_closures::<Crossfire>(1, load)),
    ]
}

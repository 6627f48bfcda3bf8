//! Executors that borrow another's threads.

use super::MILLION;
use super::pools::outside;
use crate::contenders::Named;
use crate::contenders::pool::{Channel, Serial};
use crate::output::count;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let tasks = setup.size(MILLION);
    let title = format!("{} tasks, one at a time and in order", count(tasks));
    vec![
        Case::new(Group::Adaptors, "serial", title, Unit::Ns)
            .also_in(Group::Timers)
            .ours(Serial::NAME, move || outside::<Serial>(setup.workers, tasks))
            .peer("crossbeam-channel + a thread", move || outside::<Channel>(1, tasks)),
    ]
}

//! Many activities on one thread. Each job runs inside the contender, with one worker.

use super::MILLION;
use crate::contenders::runtime::{AsyncTask, Fibers, May, Runtime, SelfWaking, Smol, Tokio};
use crate::contenders::{Named, with_contenders};
use crate::output::count;
use crate::probe::checksum;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let (many, few) = (setup.size(MILLION), setup.size(200_000));
    let case = |name, title: &str| Case::new(Group::Fibers, name, title, Unit::Ns);
    let yielding = |name, fibers| {
        let case = case(name, &format!("a yield among {} fibers", count(fibers)));
        with_contenders!(
            case,
            yields(fibers, many),
            [Fibers, Tokio, SelfWaking, Smol, AsyncTask, May]
        )
    };
    let spawning = |name, title, batch| {
        with_contenders!(
            case(name, title),
            spawns(batch, few),
            [Fibers, Tokio, Smol, AsyncTask, May]
        )
    };
    // may spends two mappings on each stack, of the 65,530 that Linux usually allows.
    let parked = setup.size(10_000).min(20_000);
    let title = format!("resident memory of each of {} suspended fibers", count(parked));
    vec![
        yielding("fiber-yield", 2),
        yielding("fiber-yield-1000", 1000),
        spawning("fiber-spawn", "spawn a fiber and join it", 1),
        spawning("fiber-spawn-1000", "spawn 1,000 fibers, then join them", 1000).variation(),
        with_contenders!(
            case("fiber-channel", "a round trip between two fibers, over two channels"),
            round_trips(few),
            [Fibers, Tokio, Smol, AsyncTask, May]
        ),
        Case::new(Group::Memory, "fiber-bytes", title, Unit::Bytes)
            .also_in(Group::Fibers)
            .ours(Fibers::NAME, move || Fibers::bytes_each(parked))
            .peer(May::NAME, move || May::bytes_each(parked)),
    ]
}

fn yields<R: Runtime>(fibers: usize, total: usize) -> f64 {
    let each = total.div_ceil(fibers);
    let (time, sum) = R::yields(fibers, each);
    assert_eq!(sum, fibers as u64 * checksum(each), "a fiber stopped short");
    time / (fibers * each) as f64
}

fn spawns<R: Runtime>(batch: usize, total: usize) -> f64 {
    let batches = total.div_ceil(batch);
    let (time, sum) = R::spawns(batch, batches);
    assert_eq!(sum, batches as u64 * checksum(batch), "a result was lost or repeated");
    time / (batch * batches) as f64
}

fn round_trips<R: Runtime>(trips: usize) -> f64 {
    let (time, sum) = R::round_trips(trips);
    assert_eq!(sum, checksum(trips), "an item was lost or repeated");
    time / trips as f64
}

//! Every case does its work, and the checks that say so can fail.

use std::collections::HashSet;
use std::hint::black_box;

use shiftwork_bench::probe::{HeapGauge, Tally};
use shiftwork_bench::{Case, Group, Setup, Suite, Unit};

fn tiny() -> Setup {
    Setup::new(2, 0.001)
}

fn measure(run: impl Fn() -> f64 + 'static) -> f64 {
    let case = Case::new(Group::Pools, "case", "a case", Unit::Ns).ours("contender", run);
    case.contenders()[0].measure()
}

#[test]
fn every_contender_passes_its_checks_and_reports_a_figure() {
    for case in Suite::standard().cases(tiny()) {
        for contender in case.contenders() {
            let figure = contender.measure();
            let (case, name) = (case.name(), contender.name());
            assert!(figure.is_finite() && figure >= 0.0, "{case}, {name}: {figure}");
        }
    }
}

#[test]
fn names_select_one_case_and_one_contender_in_it() {
    let mut cases = HashSet::new();
    for case in Suite::standard().cases(tiny()) {
        assert!(cases.insert(case.name().to_owned()), "{}", case.name());
        let names: HashSet<_> = case.contenders().iter().map(|c| c.name()).collect();
        assert_eq!(names.len(), case.contenders().len(), "{}", case.name());
    }
}

#[test]
#[should_panic(expected = "a task ran more than once")]
fn the_tally_notices_one_task_run_in_place_of_another() {
    measure(|| {
        let tally = Tally::start();
        [0, 1, 1].into_iter().for_each(Tally::mark);
        tally.wait_for(3);
        0.0
    });
}

#[test]
fn the_heap_gauge_follows_a_block_as_it_grows_and_is_freed() {
    // Far more than the other tests allocate meanwhile.
    const UNIT: usize = 16 << 20;
    let units = |bytes: usize| (bytes + UNIT / 2) / UNIT;
    measure(move || {
        let heap = HeapGauge::start();
        let mut block = black_box(Vec::<u8>::with_capacity(UNIT));
        assert_eq!(units(heap.held()), 1);
        block.reserve_exact(3 * UNIT);
        assert_eq!(units(heap.held()), 3);
        drop(black_box(block));
        assert_eq!((units(heap.held()), units(heap.peak())), (0, 3));
        assert!(heap.allocations() >= 2);
        0.0
    });
}

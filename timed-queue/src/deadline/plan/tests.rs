//! The tree against a plain scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::*;

fn any_entry(random: &mut fastrand::Rng) -> Entry {
    Entry {
        place: Place { deadline: random.i64(0..20_000), ticket: Ticket::unique() },
        importance: Importance::ALL[random.usize(..3)],
        need: Need { work: random.i64(0..50), margin: random.i64(0..50) },
    }
}

/// The first job that is late and the job to drop for it, by a plain scan.
fn scan(jobs: &BTreeMap<Place, Entry>, mut time: Tick) -> Option<(Place, Ticket)> {
    let late = jobs.values().find(|job| {
        time += job.need.work;
        time + job.need.margin > job.place.deadline
    })?;
    let prefix = || jobs.range(..=late.place).map(|(_, job)| job);
    let is_enough = |job: &&Entry| {
        let up_to = prefix().filter(|other| other.importance <= job.importance);
        time - up_to.map(|other| other.need.work).sum::<Tick>() <= late.place.deadline
    };
    let rank = |job: &&Entry| (job.need.work, job.place.ticket);
    let victim =
        (prefix().filter(is_enough).max_by_key(|job| (Reverse(job.importance), rank(job))))
            .or_else(|| prefix().max_by_key(|job| (job.importance, rank(job))))?;
    Some((late.place, victim.place.ticket))
}

#[test]
fn it_agrees_with_a_scan_of_every_job() {
    let (mut plan, mut jobs) = (Plan::default(), BTreeMap::new());
    let (mut random, mut overruns) = (fastrand::Rng::with_seed(1), 0);
    for step in 0..6000 {
        let entry = any_entry(&mut random);
        if random.u8(..100) < if step % 3000 < 1300 { 85 } else { 15 } {
            plan.insert(entry);
            jobs.insert(entry.place, entry);
        } else if let Some(&place) = random.choice(jobs.keys()) {
            plan.remove(place);
            jobs.remove(&place);
        }
        let (start, extra) =
            (random.i64(-500..1500), random.bool().then(|| any_entry(&mut random)));
        jobs.extend(extra.map(|extra| (extra.place, extra)));
        let found = plan.first_overrun(start, extra).map(|span| (span.last, span.victim(start)));
        assert_eq!(found, scan(&jobs, start));
        extra.map(|extra| jobs.remove(&extra.place));
        overruns += found.iter().count();
    }
    assert!((500..5500).contains(&overruns), "{overruns} overruns test too little");
}

#[test]
fn a_round_of_revision_comes_to_every_job_once() {
    let (mut plan, mut random) = (Plan::default(), fastrand::Rng::with_seed(1));
    let mut entries: Vec<_> = (0..500).map(|_| any_entry(&mut random)).collect();
    entries.iter().for_each(|&entry| plan.insert(entry));
    entries.sort_by_key(|entry| entry.place);
    for _ in 0..2 {
        let mut asked = Vec::new();
        let mut free = |ticket| {
            asked.push(ticket);
            Need::default()
        };
        while plan.revise_next(&mut free) {}
        assert!(asked.into_iter().eq(entries.iter().map(|entry| entry.place.ticket)));
        assert!(plan.first_overrun(0, None).is_none());
    }
}

//! Strict and weighted lanes.

use shiftwork_sync_queue::{LaneError, LaneQueue, Reason};

#[test]
fn a_count_out_of_range_or_a_zero_weight_is_an_error() {
    for count in [0, 65, usize::MAX] {
        assert_eq!(LaneQueue::<u8>::strict(count).unwrap_err(), LaneError::Count(count));
    }
    assert_eq!(LaneQueue::<u8>::weighted(&[]).unwrap_err(), LaneError::Count(0));
    let error = LaneQueue::<u8>::weighted(&[1, 0]).unwrap_err();
    assert_eq!(error.to_string(), "lane 1 has a weight of zero, so it would never be served");
}

#[test]
fn a_lane_that_does_not_exist_gives_the_item_back() {
    let queue = LaneQueue::strict(2).unwrap().bounded(2);
    let refused = queue.push(2, 'a').unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()), (Reason::NoSuchLane, 'a'));

    let refused = queue.push_batch([(1, 'a'), (9, 'b'), (0, 'c')]).unwrap_err();
    assert_eq!(refused.reason(), Reason::NoSuchLane);
    assert_eq!(refused.into_inner(), [(9, 'b'), (0, 'c')]);

    let refused = queue.try_push_batch([(1, 'd'), (0, 'e'), (9, 'f')]).unwrap_err();
    assert_eq!(refused.reason(), Reason::Full);
    assert_eq!(refused.into_inner(), [(0, 'e'), (9, 'f')]);
    assert_eq!(queue.drain(), ['a', 'd']);
}

#[test]
fn strict_lanes_serve_the_first_lane_first_and_each_in_arrival_order() {
    let (queue, mut random) = (LaneQueue::strict(5).unwrap(), fastrand::Rng::with_seed(1));
    let mut items: Vec<_> = (0..10_000).map(|arrival| (random.usize(..5), arrival)).collect();
    queue.push_batch(items.iter().map(|&item| (item.0, item))).unwrap();
    items.sort_unstable();
    assert_eq!(queue.drain(), items);
}

#[test]
fn each_busy_lane_gives_its_weight_in_every_round() {
    let queue = LaneQueue::weighted(&[3, 1, 2]).unwrap();
    queue.push_batch((0..900).map(|n| (n % 3, n % 3))).unwrap();
    for _ in 0..100 {
        assert_eq!([(); 6].map(|()| queue.try_pop().unwrap()), [0, 0, 0, 1, 2, 2]);
    }
}

#[test]
fn an_empty_lane_passes_its_turn_and_saves_none_up() {
    let queue = LaneQueue::weighted(&[2, u32::MAX, 1]).unwrap();
    queue.push_batch([(2, 'c'); 5]).unwrap();
    assert_eq!(queue.drain(), ['c'; 5]);
    queue.push_batch([(0, 'a'); 4].into_iter().chain([(2, 'c'); 2])).unwrap();
    assert_eq!(queue.drain(), ['a', 'a', 'c', 'a', 'a', 'c']);
}

#[test]
fn a_lane_that_never_empties_starves_no_other() {
    let queue = LaneQueue::weighted(&[100, 1]).unwrap();
    queue.push(1, "rare").unwrap();
    let place = (0..1000).position(|_| {
        queue.push(0, "common").unwrap();
        queue.try_pop() == Ok("rare")
    });
    assert_eq!(place, Some(100));
}

#[test]
fn a_capacity_counts_the_items_that_were_there_before_it() {
    let queue = LaneQueue::strict(2).unwrap();
    queue.push_batch([(0, 'a'), (1, 'b')]).unwrap();
    let queue = queue.bounded(2);
    assert_eq!(queue.try_push(0, 'c').unwrap_err().reason(), Reason::Full);
    assert_eq!(queue.pop(), Ok('a'));
    queue.try_push(0, 'c').unwrap();
}

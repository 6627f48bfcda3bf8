//! The assertion that every check ends in.

/// Asserts that `left` has each of `entered` once, and nothing else.
#[track_caller]
pub(super) fn assert_each_once(
    entered: impl IntoIterator<Item = usize>,
    left: impl IntoIterator<Item = usize>,
) {
    let mut inside: std::collections::BTreeSet<_> = entered.into_iter().collect();
    for item in left {
        assert!(inside.remove(&item), "item {item} came out twice, or never went in");
    }
    if let Some(item) = inside.first() {
        panic!("item {item} was lost, and {} in all", inside.len());
    }
}

//! The queued jobs in order of deadline, and whether they can all be done in time.
//!
//! It is a B-tree in which each node has a [`Span`] that sums up the jobs under it. So the first job
//! that would be late, and the best one to drop for it, are found in one descent. Nodes split when
//! they are full and go when they are empty. They never merge: jobs leave mostly from the front.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::tick::{NEVER, Tick};
use crate::{Importance, Ticket};

/// The most jobs in a leaf, and the most children of a branch.
const FANOUT: usize = if cfg!(test) { 4 } else { 16 };

/// A job's place in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) deadline: Tick,
    pub(super) ticket: Ticket,
}

impl Place {
    fn first_at(deadline: Tick) -> Self {
        Self { deadline, ticket: Ticket::from_parts(0, 0) }
    }

    /// The place of a job that has yet to be given a ticket.
    pub(super) fn last_at(deadline: Tick) -> Self {
        Self { deadline, ticket: Ticket::from_parts(u64::MAX, 0) }
    }

    fn successor(self) -> Self {
        Self { ticket: Ticket::from_parts(self.ticket.parts().0 + 1, 0), ..self }
    }
}

/// What a job asks of the workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Need {
    /// How long it would take all of them together.
    pub(super) work: Tick,
    /// How long before its deadline it should be planned to end.
    pub(super) margin: Tick,
}

impl Need {
    /// The margin of a job that is never found to be late.
    pub(super) const EXEMPT: Tick = Tick::MIN;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) place: Place,
    pub(super) importance: Importance,
    pub(super) need: Need,
}

/// Jobs that run one after another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    /// The last of them.
    last: Place,
    is_one_job: bool,
    /// The latest time at which they can begin and all be on time.
    latest_start: Tick,
    by_importance: [Group; 3],
}

/// The jobs of one importance in a span.
#[derive(Clone, Copy, Debug)]
struct Group {
    work: Tick,
    /// The costliest and among those the newest, with its work. That is negative if there is none.
    costliest: (Tick, Ticket),
}

impl Span {
    pub(super) fn is_one_job(&self) -> bool {
        self.is_one_job
    }

    fn work(&self) -> Tick {
        self.by_importance.iter().fold(0, |sum, group| sum.saturating_add(group.work))
    }

    /// The job to drop if the last would be late when they begin at `start`: the costliest of the
    /// least important. An importance is passed over if it would still be late without all of that
    /// importance and lower, since something more important must go anyway and may make room enough.
    pub(super) fn victim(&self, start: Tick) -> Ticket {
        let mut excess = start.saturating_add(self.work()).saturating_sub(self.last.deadline);
        let mut victim = self.last.ticket;
        for group in self.by_importance.iter().filter(|group| group.costliest.0 >= 0) {
            (victim, excess) = (group.costliest.1, excess.saturating_sub(group.work));
            if excess <= 0 {
                break;
            }
        }
        victim
    }

    fn then(mut self, next: Self) -> Self {
        let latest_start = self.latest_start.min(next.latest_start.saturating_sub(self.work()));
        for (group, other) in self.by_importance.iter_mut().zip(next.by_importance) {
            group.work = group.work.saturating_add(other.work);
            group.costliest = group.costliest.max(other.costliest);
        }
        Self { last: next.last, is_one_job: false, latest_start, ..self }
    }
}

impl Entry {
    fn span(&self) -> Span {
        let Self { place, importance, need: Need { work, margin } } = *self;
        let latest_start = match margin {
            Need::EXEMPT => NEVER,
            _ => place.deadline.saturating_sub(margin).saturating_sub(work),
        };
        let mut by_importance = [Group { work: 0, costliest: (-1, place.ticket) }; 3];
        by_importance[importance as usize] = Group { work, costliest: (work, place.ticket) };
        Span { last: place, is_one_job: true, latest_start, by_importance }
    }
}

#[derive(Debug)]
enum Node {
    Leaf(Vec<Entry>),
    /// No child is empty.
    Branch(Vec<(Span, Node)>),
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Vec::new())
    }
}

impl Node {
    fn span(&self) -> Option<Span> {
        match self {
            Self::Leaf(entries) => entries.iter().map(Entry::span).reduce(Span::then),
            Self::Branch(children) => children.iter().map(|child| child.0).reduce(Span::then),
        }
    }

    fn with_span(self) -> Option<(Span, Self)> {
        Some((self.span()?, self))
    }

    /// Lets `change` at the leaf where `place` belongs. If that overfills this node, returns its
    /// second half.
    fn edit(&mut self, place: Place, change: impl FnOnce(&mut Vec<Entry>)) -> Option<Self> {
        match self {
            Self::Leaf(entries) => {
                change(entries);
                fit(entries).map(Self::Leaf)
            }
            Self::Branch(children) => {
                let index = children.partition_point(|child| child.0.last < place);
                let index = index.min(children.len() - 1);
                let second_half = children[index].1.edit(place, change);
                if let Some(sibling) = second_half.and_then(Self::with_span) {
                    children.insert(index + 1, sibling);
                }
                match children[index].1.span() {
                    Some(span) => children[index].0 = span,
                    None => drop(children.remove(index)),
                }
                fit(children).map(Self::Branch)
            }
        }
    }
}

/// Splits off the second half of a node that is overfull, and shrinks one that is mostly empty.
fn fit<T>(items: &mut Vec<T>) -> Option<Vec<T>> {
    if items.capacity() > 4 * items.len().max(1) {
        items.shrink_to(2 * items.len());
    }
    (items.len() > FANOUT).then(|| items.split_off(items.len() / 2))
}

/// A walk through the jobs in order, which stops at the first that would be late.
struct Search {
    start: Tick,
    /// The jobs that it has passed.
    passed: Option<Span>,
    /// A job that is not in the tree, until it has been passed.
    extra: Option<Span>,
}

impl Search {
    fn after(&self, next: Span) -> Span {
        self.passed.map_or(next, |passed| passed.then(next))
    }

    fn pass(&mut self, next: Span) -> ControlFlow<()> {
        let passed = *self.passed.insert(self.after(next));
        if passed.latest_start < self.start { Break(()) } else { Continue(()) }
    }

    fn pass_extra(&mut self, is_next: impl FnOnce(Place) -> bool) -> ControlFlow<()> {
        self.extra
            .take_if(|extra| is_next(extra.last))
            .map_or(Continue(()), |extra| self.pass(extra))
    }

    fn walk(&mut self, node: &Node) -> ControlFlow<()> {
        match node {
            Node::Leaf(entries) => entries.iter().try_for_each(|entry| {
                self.pass_extra(|extra| extra < entry.place)?;
                self.pass(entry.span())
            }),
            Node::Branch(children) => children.iter().try_for_each(|(span, child)| {
                let passed = self.after(*span);
                let holds_extra = self.extra.is_some_and(|extra| extra.last < span.last);
                if holds_extra || passed.latest_start < self.start {
                    return self.walk(child);
                }
                self.passed = Some(passed);
                Continue(())
            }),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    root: Node,
    /// The last job that `revise_next` came to.
    revised: Option<Place>,
}

impl Plan {
    fn edit(&mut self, place: Place, change: impl FnOnce(&mut Vec<Entry>)) {
        if let Some(second_half) = self.root.edit(place, change) {
            let halves = [std::mem::take(&mut self.root), second_half];
            self.root = Node::Branch(halves.into_iter().filter_map(Node::with_span).collect());
        }
        while let Node::Branch(children) = &mut self.root
            && children.len() <= 1
        {
            self.root = children.pop().map(|(_, only)| only).unwrap_or_default();
        }
    }

    /// Adds a job, or replaces the one at its place.
    pub(super) fn insert(&mut self, entry: Entry) {
        self.edit(entry.place, |entries| match position(entries, entry.place) {
            Ok(index) => entries[index] = entry,
            Err(index) => entries.insert(index, entry),
        });
    }

    pub(super) fn remove(&mut self, place: Place) {
        self.edit(place, |entries| _ = position(entries, place).map(|index| entries.remove(index)));
    }

    /// Asks `need` again about the jobs of one leaf: the next, round and round. Returns false once
    /// it has been round.
    pub(super) fn revise_next(&mut self, mut need: impl FnMut(Ticket) -> Need) -> bool {
        let next = self.revised.map_or(Place::first_at(Tick::MIN), Place::successor);
        let mut last = None;
        self.edit(next, |entries| {
            entries.iter_mut().for_each(|entry| entry.need = need(entry.place.ticket));
            last = entries.last().map(|entry| entry.place);
        });
        self.revised = last.filter(|&last| self.root.span().is_some_and(|all| last < all.last));
        self.revised.is_some()
    }

    /// The jobs up to the first that would be late, if the workers began at `start` and `extra`
    /// were among them.
    pub(super) fn first_overrun(&self, start: Tick, extra: Option<Entry>) -> Option<Span> {
        let mut search = Search { start, passed: None, extra: extra.as_ref().map(Entry::span) };
        let is_late = search.walk(&self.root).is_break() || search.pass_extra(|_| true).is_break();
        search.passed.filter(|_| is_late)
    }
}

fn position(entries: &[Entry], place: Place) -> Result<usize, usize> {
    entries.binary_search_by(|entry| entry.place.cmp(&place))
}

#[cfg(test)]
mod tests;

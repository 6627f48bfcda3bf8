//! Which items of a page need no place in the order yet.
//!
//! Most timeouts are cancelled long before they are due, and ranking them is wasted work. So each
//! page has a *leader*, which is ranked, and an item due well after the leader only *follows* it. No
//! follower can be the earliest item while its leader is there, and when the leader leaves the
//! timeline ranks either all the followers or a new leader.

use crate::page::SlotSet;
use crate::tick::Tick;

/// How long after its leader an item must be due to follow it. Items that are closer are ranked as
/// they come, so that a dense burst does not put that work off until it is firing.
const GAP: Tick = 1_000_000_000;

/// The leader and the followers of one page, each known by its slot.
#[derive(Clone, Default)]
pub(crate) struct DeferredTimers {
    leader: Option<(Tick, u8)>,
    followers: SlotSet,
}

impl DeferredTimers {
    /// Takes in an item, and says whether it must be ranked.
    #[inline]
    pub(crate) fn join(&mut self, slot: u8, tick: Tick) -> bool {
        match self.leader {
            Some((lead, _)) if tick > lead.saturating_add(GAP) => {
                self.followers.insert(slot);
                return false;
            }
            Some((lead, _)) if tick >= lead => {}
            _ => self.leader = Some((tick, slot)),
        }
        true
    }

    /// Forgets an item, and says whether that leaves followers without a leader.
    #[inline]
    pub(crate) fn leave(&mut self, slot: u8) -> bool {
        self.followers.remove(slot);
        self.leader.take_if(|(_, leader)| *leader == slot).is_some() && !self.followers.is_empty()
    }

    pub(crate) fn followers(&self) -> impl Iterator<Item = u8> + use<> {
        self.followers.iter()
    }
}

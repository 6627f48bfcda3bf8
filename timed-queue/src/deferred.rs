//! Which items of a page need no place in the order yet.
//!
//! Most timeouts are cancelled long before they are due, and ranking them is wasted work. So each
//! page has a *leader*, which is ranked, and an item due well after the leader only *follows* it. No
//! follower can be the earliest item while its leader is there, and when the leader leaves the
//! timeline ranks either all the followers or a new leader.

use crate::pages::PAGE;
use crate::tick::Tick;

/// How long after its leader an item must be due to follow it. Items that are closer are ranked as
/// they come, so that a dense burst does not put that work off until it is firing.
const GAP: Tick = 1_000_000_000;

const WORD: usize = u64::BITS as usize;

/// The leader and the followers of one page, each known by its slot.
#[derive(Clone, Default)]
pub(crate) struct DeferredTimers {
    leader: Option<(Tick, u32)>,
    followers: [u64; PAGE / WORD],
}

/// The word and the bit that stand for `slot`.
#[inline]
fn bit(slot: u32) -> (usize, u64) {
    (slot as usize % PAGE / WORD, 1 << (slot as usize % WORD))
}

impl DeferredTimers {
    /// Takes in an item, and says whether it must be ranked.
    #[inline]
    pub(crate) fn join(&mut self, slot: u32, tick: Tick) -> bool {
        match self.leader {
            Some((lead, _)) if tick > lead.saturating_add(GAP) => {
                let (word, bit) = bit(slot);
                self.followers[word] |= bit;
                return false;
            }
            Some((lead, _)) if tick >= lead => {}
            _ => self.leader = Some((tick, slot)),
        }
        true
    }

    /// Forgets an item, and says whether that leaves followers without a leader.
    #[inline]
    pub(crate) fn leave(&mut self, slot: u32) -> bool {
        let (word, bit) = bit(slot);
        self.followers[word] &= !bit;
        self.leader.take_if(|(_, leader)| *leader == slot).is_some()
            && self.followers.iter().any(|&word| word != 0)
    }

    /// The slots of the followers, given the number of their page.
    pub(crate) fn followers(&self, page: usize) -> impl Iterator<Item = u32> + use<> {
        self.followers.into_iter().enumerate().flat_map(move |(index, mut word)| {
            std::iter::from_fn(move || {
                let place = word.trailing_zeros();
                word &= word.checked_sub(1)?;
                Some((page * PAGE + index * WORD) as u32 + place)
            })
        })
    }
}

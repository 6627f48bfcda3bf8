//! Offering and taking as futures, over any [`Queue`](crate::Queue).

#[cfg(all(test, shiftwork_loom))]
mod model;
mod offer;
mod retry;
#[cfg(feature = "stream")]
mod stream;
mod take;

pub use offer::{PushFuture, offer_with};
#[cfg(feature = "stream")]
pub use stream::PopStream;
pub use take::PopFuture;

//! Shiftwork's types and the peer crates behind common traits, so that each job is written once.

pub(crate) mod async_pool;
pub(crate) mod async_queue;
pub(crate) mod channel;
pub(crate) mod channel_pool;
pub(crate) mod conduit;
pub(crate) mod fork;
pub(crate) mod locked;
pub(crate) mod ordered;
pub(crate) mod pool;
#[cfg(unix)]
pub(crate) mod runtime;
#[cfg(unix)]
pub(crate) mod socket;
pub(crate) mod timer;

use crate::Side;

/// A type that stands for a contender.
pub(crate) trait Named {
    const NAME: &str;
    const SIDE: Side;
}

/// Names contenders: `named!(Peer: Rayon = "rayon")`.
macro_rules! named {
    ($side:ident: $($contender:ty = $name:literal),+ $(,)?) => {$(
        impl $crate::contenders::Named for $contender {
            const NAME: &str = $name;
            const SIDE: $crate::Side = $crate::Side::$side;
        }
    )+};
}

/// Adds `job::<C>(args)` to a case for each contender `C`:
/// `with_contenders!(case, job(args), [A, B])`.
macro_rules! with_contenders {
    ($case:expr, $job:ident $args:tt, [$($contender:ty),+ $(,)?]) => {
        $case$(.contender(
            <$contender as $crate::contenders::Named>::SIDE,
            <$contender as $crate::contenders::Named>::NAME,
            move || $job::<$contender> $args,
        ))+
    };
}

pub(crate) use {named, with_contenders};

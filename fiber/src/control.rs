//! The one allocation that holds a fiber's header, its closure and, later, its result.
//!
//! This is an `Rc<(Header, dyn Body)>` behind a thin pointer. With std's `Rc`, every access to the
//! header first fetches the body's alignment from its vtable: `fiber-yield` takes 26% longer, and
//! `fiber-spawn` 33%. With the body in an `Rc` of its own, `fiber-spawn` takes 29% longer.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

/// A fiber's closure as the loop sees it.
pub(crate) trait Body {
    /// Runs the closure, or only drops it if the fiber is `cancelled`. It never unwinds.
    fn run(&self, cancelled: bool);
    /// Drops the closure unless it has started, and returns whether it will never run.
    fn discard(&self) -> bool;
}

#[repr(C)]
struct Block<H, B: ?Sized> {
    prefix: Prefix<H>,
    body: B,
}

type BlockPtr<H> = NonNull<Block<H, dyn Body>>;

struct Prefix<H> {
    references: Cell<usize>,
    /// Restores the type of the block that begins with this prefix.
    unsize: fn(NonNull<Self>) -> BlockPtr<H>,
    header: H,
}

/// A counted reference to a block. Like `Rc`, it is neither `Send` nor `Sync`.
pub(crate) struct Control<H>(NonNull<Prefix<H>>);

impl<H> Control<H> {
    #[inline(always)]
    pub(crate) fn header(&self) -> &H {
        &self.prefix().header
    }

    #[inline]
    pub(crate) fn body(&self) -> &dyn Body {
        // SAFETY: as in `prefix`; and `unsize` was made for this block's type.
        unsafe { &(self.prefix().unsize)(self.0).as_ref().body }
    }

    #[inline(always)]
    fn prefix(&self) -> &Prefix<H> {
        // SAFETY: the block lasts as long as any reference, and is never borrowed mutably.
        unsafe { self.0.as_ref() }
    }

    #[inline(never)]
    fn free(&mut self) {
        // SAFETY: the block came from a `Box` of this type, and this was its last reference.
        drop(unsafe { Box::from_raw((self.prefix().unsize)(self.0).as_ptr()) });
    }
}

impl<H> Clone for Control<H> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let references = &self.prefix().references;
        references.set(references.get().checked_add(1).unwrap_or_else(|| std::process::abort()));
        Self(self.0)
    }
}

impl<H> PartialEq for Control<H> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<H> Eq for Control<H> {}

impl<H> Drop for Control<H> {
    #[inline(always)]
    fn drop(&mut self) {
        let references = &self.prefix().references;
        references.update(|count| count - 1);
        if references.get() == 0 {
            self.free();
        }
    }
}

/// A reference to a block that also knows the type of one part of its body.
pub(crate) struct Part<H, P> {
    control: Control<H>,
    part: NonNull<P>,
    /// The body may write to the part, so its type must not be exchanged for a supertype.
    invariant: PhantomData<Cell<P>>,
}

impl<H, P> Part<H, P> {
    /// Allocates a block.
    #[inline(always)]
    pub(crate) fn new<B: Body + 'static>(header: H, body: B, part: fn(&B) -> &P) -> Self {
        let prefix = Prefix {
            references: Cell::new(1),
            unsize: |start| start.cast::<Block<H, B>>(),
            header,
        };
        let block = NonNull::from(Box::leak(Box::new(Block { prefix, body })));
        // SAFETY: the block has just been allocated.
        let part = NonNull::from(part(unsafe { &block.as_ref().body }));
        Self { control: Control(block.cast()), part, invariant: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn control(&self) -> &Control<H> {
        &self.control
    }
}

impl<H, P> Deref for Part<H, P> {
    type Target = P;

    #[inline(always)]
    fn deref(&self) -> &P {
        // SAFETY: the part was borrowed from the body, which `control` keeps alive and in place.
        unsafe { self.part.as_ref() }
    }
}

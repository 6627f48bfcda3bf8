//! The one allocation that holds a fiber's header, its closure and, later, its result.
//!
//! This is an `Rc<(Header, dyn Body)>` behind a thin pointer, in memory from the [`block_cache`]. With
//! std's `Rc`, every access to the header first fetches the body's alignment from its vtable:
//! `fiber-yield` takes 26% longer, and `fiber-spawn` 33%. With the body in an `Rc` of its own,
//! `fiber-spawn` takes 29% longer.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use crate::block_cache;
use crate::local_table::Locals;

/// A fiber's closure as the loop sees it.
pub(crate) trait Body {
    /// Runs the closure, or only drops it if the fiber is `cancelled`. It clears the fiber's
    /// `locals` before it gives out the result, and never unwinds.
    fn run(&self, cancelled: bool, locals: &Locals);
    /// Drops the closure unless it has started, and returns whether it will never run.
    fn discard(&self) -> bool;
}

#[repr(C)]
struct Block<H: 'static, B> {
    prefix: Prefix<H>,
    body: B,
}

struct Prefix<H: 'static> {
    references: Cell<usize>,
    vtable: &'static VTable<H>,
    header: H,
}

/// The functions of one type of block. Each must be given the prefix of a live block of that type.
struct VTable<H: 'static> {
    run: unsafe fn(NonNull<Prefix<H>>, bool, &Locals),
    discard: unsafe fn(NonNull<Prefix<H>>) -> bool,
    /// This one must also be given the last reference.
    free: unsafe fn(NonNull<Prefix<H>>),
}

impl<H, B: Body> Block<H, B> {
    const VTABLE: &'static VTable<H> = &VTable {
        // SAFETY: the block is live and of this type, and is never borrowed mutably.
        run: |start, cancelled, locals| unsafe {
            start.cast::<Self>().as_ref().body.run(cancelled, locals);
        },
        // SAFETY: as above.
        discard: |start| unsafe { start.cast::<Self>().as_ref().body.discard() },
        // SAFETY: the block came from `allocate` for this type, and nothing else refers to it.
        free: |start| unsafe {
            start.cast::<Self>().drop_in_place();
            block_cache::free(start.cast::<Self>());
        },
    };
}

/// A counted reference to a block. Like `Rc`, it is neither `Send` nor `Sync`.
pub(crate) struct Control<H: 'static>(NonNull<Prefix<H>>);

impl<H> Control<H> {
    #[inline(always)]
    pub(crate) fn header(&self) -> &H {
        &self.prefix().header
    }

    /// See [`Body::run`].
    #[inline(always)]
    pub(crate) fn run(&self, cancelled: bool, locals: &Locals) {
        // SAFETY: the table is this block's own.
        unsafe { (self.prefix().vtable.run)(self.0, cancelled, locals) }
    }

    /// See [`Body::discard`].
    pub(crate) fn discard(&self) -> bool {
        // SAFETY: the table is this block's own.
        unsafe { (self.prefix().vtable.discard)(self.0) }
    }

    #[inline(always)]
    fn prefix(&self) -> &Prefix<H> {
        // SAFETY: the block lasts as long as any reference, and is never borrowed mutably.
        unsafe { self.0.as_ref() }
    }
}

impl<H> Clone for Control<H> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let references = &self.prefix().references;
        references.update(|count| count.wrapping_add(1));
        if references.get() == 0 {
            std::process::abort();
        }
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
            // SAFETY: the table is this block's own, and this was the last reference.
            unsafe { (self.prefix().vtable.free)(self.0) };
        }
    }
}

/// A reference to a block that also knows the type of one part of its body.
pub(crate) struct Part<H: 'static, P> {
    control: Control<H>,
    part: NonNull<P>,
    /// The body may write to the part, so its type must not be exchanged for a supertype.
    invariant: PhantomData<Cell<P>>,
}

impl<H, P> Part<H, P> {
    /// Allocates a block.
    #[inline(always)]
    pub(crate) fn new<B: Body + 'static>(header: H, body: B, part: fn(&B) -> &P) -> Self {
        // With nothing to drop should the allocation fail, the fields are written in place.
        let (header, body) = (ManuallyDrop::new(header), ManuallyDrop::new(body));
        let block = block_cache::allocate();
        let prefix = Prefix {
            references: Cell::new(1),
            vtable: Block::<H, B>::VTABLE,
            header: ManuallyDrop::into_inner(header),
        };
        // SAFETY: the memory has just been allocated for this type.
        let body = unsafe {
            block.write(Block { prefix, body: ManuallyDrop::into_inner(body) });
            &block.as_ref().body
        };
        Self { control: Control(block.cast()), part: part(body).into(), invariant: PhantomData }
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

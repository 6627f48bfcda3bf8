//! Values of which each fiber has its own.

use std::{fmt, ptr};

use crate::context::Context;

/// Declares statics of type [`LocalKey`], of which each fiber has its own value.
///
/// The syntax is that of [`thread_local!`].
///
/// ```
/// use shiftwork_fiber::{self as fiber, fiber_local};
/// use std::cell::Cell;
///
/// fiber_local! {
///     static REQUEST: Cell<u32> = Cell::new(0);
/// }
///
/// let main = || {
///     REQUEST.with(|request| request.set(7));
///     let child = fiber::spawn(|| REQUEST.with(Cell::get)).unwrap();
///     (child.join().unwrap(), REQUEST.with(Cell::get))
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), (0, 7));
/// ```
#[doc(alias("task_local", "ThreadLocal"))]
#[macro_export]
macro_rules! fiber_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty = $init:expr);* $(;)?) => {
        $(
            $(#[$attribute])*
            $visibility static $name: $crate::LocalKey<$type> = $crate::LocalKey::new(|| $init);
        )*
    };
}

/// The key of a fiber-local value, declared with [`fiber_local!`].
///
/// A fiber's value is made when the fiber first uses the key; a child inherits nothing. The values
/// are dropped, newest first, after the fiber's closure has returned or panicked and before its
/// joiner gets the result. Their destructors run in the fiber, so they may wait. A panic in one is
/// ignored, beyond the process's panic hook.
///
/// ```
/// use shiftwork_fiber::{self as fiber, fiber_local};
/// use std::{cell::OnceCell, rc::Rc};
///
/// fiber_local!(static SESSION: OnceCell<Rc<str>> = OnceCell::new());
///
/// let main = || {
///     let session = Rc::from("alice");
///     let shared = Rc::clone(&session);
///     fiber::spawn(|| SESSION.with(|cell| cell.set(shared))).unwrap().join().unwrap().unwrap();
///     assert_eq!(Rc::strong_count(&session), 1);
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
pub struct LocalKey<T> {
    init: fn() -> T,
}

impl<T: 'static> LocalKey<T> {
    /// For [`fiber_local!`]. A key is known by its address, so it must be a `static`.
    #[doc(hidden)]
    pub const fn new(init: fn() -> T) -> Self {
        Self { init }
    }

    /// Calls `f` with the calling fiber's value. `f` may suspend.
    ///
    /// # Panics
    ///
    /// Where [`try_with`](Self::try_with) returns `None`.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Fiber, fiber_local};
    ///
    /// fiber_local!(static TAG: String = format!("fiber {}", Fiber::current().unwrap().id()));
    ///
    /// let main = || TAG.with(String::clone);
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), "fiber 1");
    /// ```
    #[track_caller]
    pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        self.try_with(f).expect("a fiber-local was used outside a fiber, or as its fiber ended")
    }

    /// Like [`with`](Self::with), but returns `None` if the caller is not a fiber, or if the
    /// fiber's values are being dropped and this one is not among those that are left.
    ///
    /// # Examples
    ///
    /// ```
    /// shiftwork_fiber::fiber_local!(static DEPTH: u32 = 0);
    ///
    /// assert_eq!(DEPTH.try_with(|depth| *depth), None);
    /// ```
    pub fn try_with<R>(&'static self, f: impl FnOnce(&T) -> R) -> Option<R> {
        let value =
            Context::with(|cx| cx?.locals.get_or_init(ptr::from_ref(self).addr(), self.init))?;
        Some(f(&value))
    }
}

impl<T> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

/// Drops the calling fiber's values, for a closure that reports the fiber's end by itself.
pub(crate) fn clear_locals() {
    Context::with(|cx| cx.map(|cx| cx.locals.clear()));
}

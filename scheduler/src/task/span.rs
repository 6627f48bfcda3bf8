//! Carries the `tracing` span that a task is made in to the thread that runs it.

/// The calling thread's span. Without the feature it is nothing.
pub struct Span(#[cfg(feature = "tracing")] tracing::Span);

impl Span {
    /// The span that the caller is in, if any.
    #[inline]
    pub fn current() -> Option<Self> {
        #[cfg(feature = "tracing")]
        return Some(tracing::Span::current()).filter(|span| !span.is_none()).map(Self);
        #[cfg(not(feature = "tracing"))]
        None
    }

    /// Calls `f` in the span.
    #[inline]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tracing")]
        let _entered = self.0.enter();
        f()
    }
}

impl std::fmt::Debug for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Span").finish_non_exhaustive()
    }
}

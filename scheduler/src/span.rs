//! Carries the `tracing` span that a task is made in to the thread that runs it, and keeps it from
//! other tasks there. Without the feature all of this is nothing.

#[cfg(feature = "tracing")]
thread_local! {
    static IN_TASK_SPAN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// A span of the calling thread.
#[derive(Debug)]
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

    /// Calls a task's closure in the span.
    #[inline]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tracing")]
        let _entered = (
            self.0.enter(),
            SuspendedSpans { spans: Vec::new(), was_in_task: IN_TASK_SPAN.replace(true) },
        );
        f()
    }

    /// Whether the caller is inside [`run`](Self::run).
    #[inline]
    pub(crate) fn is_running() -> bool {
        #[cfg(feature = "tracing")]
        return IN_TASK_SPAN.get();
        #[cfg(not(feature = "tracing"))]
        false
    }
}

/// The spans that a task has left while its thread runs other work. Dropping this enters them again.
#[derive(Debug)]
#[must_use]
pub struct SuspendedSpans {
    /// Innermost first.
    #[cfg(feature = "tracing")]
    spans: Vec<tracing::Span>,
    #[cfg(feature = "tracing")]
    was_in_task: bool,
}

impl SuspendedSpans {
    /// Leaves the calling thread's spans, down to `base`.
    #[inline]
    pub fn above(base: Option<&Span>) -> Self {
        #[cfg(feature = "tracing")]
        {
            /// For a subscriber whose current span does not follow its exits.
            const DEEPEST: usize = 256;
            let is_above = |span: &Span| base.is_none_or(|base| base.0.id() != span.0.id());
            let spans = std::iter::from_fn(Span::current).take_while(is_above).take(DEEPEST);
            let leave = |Span(span): Span| {
                span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
                span
            };
            Self { spans: spans.map(leave).collect(), was_in_task: IN_TASK_SPAN.replace(false) }
        }
        #[cfg(not(feature = "tracing"))]
        {
            let _ = base;
            Self {}
        }
    }
}

#[cfg(feature = "tracing")]
impl Drop for SuspendedSpans {
    #[inline]
    fn drop(&mut self) {
        IN_TASK_SPAN.set(self.was_in_task);
        for span in self.spans.iter().rev() {
            span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        }
    }
}

//! A panic that was caught.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use shiftwork_sync_queue::internal::drop_payload;
pub(crate) use shiftwork_sync_queue::internal::ignore_panic;

type Payload = Box<dyn Any + Send>;

/// The panic of a task. Clones stand for the same panic, and are equal.
///
/// ```
/// use shiftwork_scheduler::{Outcome, Task};
///
/// let Outcome::Panicked(panic) = Task::new(|| panic!("no disk")).run() else { unreachable!() };
/// assert_eq!(panic.message(), Some("no disk"));
/// ```
#[derive(Clone)]
pub struct Panic(Arc<Caught>);

struct Caught {
    message: Option<String>,
    payload: Mutex<Option<Payload>>,
}

impl Panic {
    /// Calls `f`, and catches its panic as a task would.
    ///
    /// ```
    /// use shiftwork_scheduler::Panic;
    ///
    /// assert_eq!(Panic::catch(|| 42), Ok(42));
    /// assert_eq!(Panic::catch(|| panic!("no disk")).unwrap_err().message(), Some("no disk"));
    /// ```
    ///
    /// # Errors
    ///
    /// If `f` panics. What it borrowed may then be half changed.
    #[inline]
    pub fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Self> {
        catch_unwind(AssertUnwindSafe(f)).map_err(Self::new)
    }

    #[cold]
    fn new(payload: Payload) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        Self(Arc::new(Caught { message, payload: Mutex::new(Some(payload)) }))
    }

    /// What the panic said, unless its payload was not text.
    #[must_use]
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The value that was thrown. If a clone has taken that, it is the message as a `String`.
    ///
    /// ```
    /// let panic = shiftwork_scheduler::Panic::catch(|| std::panic::panic_any(404_u16)).unwrap_err();
    /// assert_eq!(panic.message(), None);
    /// assert_eq!(panic.into_payload().downcast_ref(), Some(&404_u16));
    /// ```
    #[must_use]
    #[doc(alias = "into_panic")]
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = self.0.payload.lock().unwrap_or_else(PoisonError::into_inner).take();
        payload.unwrap_or_else(|| Box::new(self.message().unwrap_or_default().to_owned()))
    }

    /// Carries the panic on in the calling thread.
    ///
    /// ```
    /// use shiftwork_scheduler::Panic;
    ///
    /// let inner = Panic::catch(|| panic!("no disk")).unwrap_err();
    /// let outer = Panic::catch(|| inner.resume()).unwrap_err();
    /// assert_eq!(outer.message(), Some("no disk"));
    /// ```
    ///
    /// # Panics
    ///
    /// Always, with the same payload. The panic hook does not run again.
    #[doc(alias = "resume_unwind")]
    pub fn resume(self) -> ! {
        resume_unwind(self.into_payload())
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        let payload = self.payload.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        payload.into_iter().for_each(drop_payload);
    }
}

impl PartialEq for Panic {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Panic {}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panic").field("message", &self.message()).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "panicked: {message}"),
            None => f.write_str("panicked"),
        }
    }
}

impl Error for Panic {}

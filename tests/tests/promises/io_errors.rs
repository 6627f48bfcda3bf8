//! Errors as `io::Error`s.

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

#[cfg(unix)]
use shiftwork_fiber::RunError;
use shiftwork_pool::{ScheduledPool, ThreadPool};
use shiftwork_scheduler::{
    BuildError, DeadlineError, JoinError, JoinTimeoutError, KeyedError, LaneError, Panic, PopError,
    Reason, Refused, ResizeError,
};
use shiftwork_tests::{HOUR, tests};

use crate::fail;

#[track_caller]
fn converts(error: impl Into<io::Error> + ToString, kind: ErrorKind) {
    let (message, error) = (error.to_string(), error.into());
    assert_eq!((error.kind(), error.to_string()), (kind, message));
}

tests! {
    fn a_reason_has_one_kind_whether_it_refused_or_discarded() {
        for (reason, kind) in [
            (Reason::Full, ErrorKind::WouldBlock),
            (Reason::KeyFull, ErrorKind::WouldBlock),
            (Reason::TimedOut, ErrorKind::TimedOut),
            (Reason::TooLate, ErrorKind::TimedOut),
            (Reason::Shed, ErrorKind::ResourceBusy),
            (Reason::Closed, ErrorKind::BrokenPipe),
            (Reason::Shutdown, ErrorKind::BrokenPipe),
            (Reason::NoSuchLane, ErrorKind::InvalidInput),
            (Reason::OutOfResources, ErrorKind::OutOfMemory),
            (Reason::Dropped, ErrorKind::Other),
        ] {
            converts(JoinError::Discarded(reason), kind);
            let error = io::Error::from(Refused::new(Rc::new("not Send"), reason));
            assert_eq!((error.kind(), error.downcast().ok()), (kind, Some(reason)));
        }
    }

    fn errors_keep_their_message_and_get_a_fitting_kind() {
        let denied = || io::Error::from(ErrorKind::PermissionDenied);
        converts(ThreadPool::new(0).unwrap_err(), ErrorKind::InvalidInput);
        converts(BuildError::Spawn(denied()), ErrorKind::PermissionDenied);
        #[cfg(unix)]
        converts(RunError::Io(denied()), ErrorKind::PermissionDenied);
        #[cfg(unix)]
        converts(RunError::SliceTooShort, ErrorKind::InvalidInput);
        converts(DeadlineError::ZeroCapacity, ErrorKind::InvalidInput);
        converts(KeyedError::ZeroRate, ErrorKind::InvalidInput);
        converts(ResizeError::NotResizable, ErrorKind::InvalidInput);
        converts(ResizeError::Closed, ErrorKind::BrokenPipe);
        converts(ResizeError::Spawn(denied()), ErrorKind::PermissionDenied);
        converts(LaneError::Count(0), ErrorKind::InvalidInput);
        converts(PopError::Empty, ErrorKind::WouldBlock);
        converts(PopError::TimedOut, ErrorKind::TimedOut);
        converts(PopError::Closed, ErrorKind::BrokenPipe);
        converts(JoinTimeoutError, ErrorKind::TimedOut);
        converts(JoinError::Deadlock, ErrorKind::Deadlock);
        converts(JoinError::Interrupted, ErrorKind::Other);
        converts(Panic::catch(|| fail("no disk")).unwrap_err(), ErrorKind::Other);

        let timers = ScheduledPool::builder().workers(1).build().unwrap();
        converts(timers.every(Duration::ZERO).start(|| ()).unwrap_err(), ErrorKind::InvalidInput);
        timers.shutdown();
        let refused = timers.every(HOUR).start(|| ()).unwrap_err();
        assert_eq!(io::Error::from(refused).kind(), ErrorKind::BrokenPipe);
    }
}

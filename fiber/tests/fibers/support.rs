//! What the tests share.

use std::cell::RefCell;
use std::process::{Command, Output};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, io, panic, thread};

use shiftwork_fiber::{EventLoop, WaitError};

/// Longer than anything that a passing test waits for.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// A timeout that is meant to run out.
pub(crate) const MOMENT: Duration = Duration::from_millis(2);

/// Runs `test` on a thread of its own, and fails if it hangs.
pub(crate) fn guarded<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        test()
    });
    assert_ne!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `main` as the first fiber of a loop.
pub(crate) fn in_loop<T: Send + 'static>(main: impl FnOnce() -> T + Send + 'static) -> T {
    in_loop_with(EventLoop::new().on_stall(|_| ()), main)
}

pub(crate) fn in_loop_with<T: Send + 'static>(
    settings: EventLoop,
    main: impl FnOnce() -> T + Send + 'static,
) -> T {
    // SAFETY: no test uses a scoped thread-local.
    guarded(|| unsafe { settings.run(main) }.unwrap())
}

/// Runs `test` in a process of its own, and returns how that ended.
pub(crate) fn in_own_process(test: impl FnOnce()) -> Output {
    const MARK: &str = "SHIFTWORK_FIBER_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        test();
        println!("ran alone");
        std::process::exit(0);
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &name, "--nocapture"]).env(MARK, "1").output().unwrap()
}

/// Runs a test that measures or limits the whole process, in a process of its own.
pub(crate) fn alone(test: impl FnOnce()) {
    let Output { status, stdout, stderr } = in_own_process(test);
    let report = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    print!("{report}");
    assert!(status.success() && report.contains("ran alone"), "{status}");
}

/// A number from a file of `/proc` whose lines read `Name: 123`.
pub(crate) fn status(path: &str, name: &str) -> usize {
    let text = fs::read_to_string(path).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// The failed wait inside an I/O error.
pub(crate) fn wait_error(error: io::Error) -> WaitError {
    error.downcast().unwrap()
}

/// What happened, in order.
#[derive(Clone, Default)]
pub(crate) struct Events(Rc<RefCell<Vec<String>>>);

impl Events {
    pub(crate) fn note(&self, event: impl ToString) {
        self.0.borrow_mut().push(event.to_string());
    }

    pub(crate) fn note_on_drop(&self, event: &'static str) -> OnDrop<impl FnMut() + use<>> {
        let events = self.clone();
        OnDrop(move || events.note(event))
    }

    pub(crate) fn take(&self) -> Vec<String> {
        self.0.take()
    }
}

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

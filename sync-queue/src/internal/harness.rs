//! What the tests of several crates share.

use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

/// Longer than anything that a passing test waits for.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `test` on a thread of its own, and fails if it hangs. Unlike a [watchdog](super::watchdog), it
/// need not report its progress.
pub fn guarded<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        test()
    });
    assert_ne!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs the calling test again in a process of its own, where it calls `test`, and returns how that
/// ended.
pub fn in_own_process(test: impl FnOnce() + Send + 'static) -> Output {
    const MARK: &str = "SHIFTWORK_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        guarded(test);
        println!("ran alone");
        std::process::exit(0);
    }
    let name = thread::current().name().expect("a test's thread has its name").to_owned();
    let program = env::current_exe().expect("a test knows its program");
    // A program for another processor starts only through its emulator.
    let runner = env::var_os("SHIFTWORK_TEST_RUNNER");
    let mut command = Command::new(runner.as_deref().unwrap_or(program.as_os_str()));
    command.args(runner.and(Some(program)));
    command.args(["--exact", &name, "--nocapture"]).env(MARK, "1").output().expect("it starts")
}

/// Runs a test that measures or limits the whole process, in a process of its own.
pub fn alone(test: impl FnOnce() + Send + 'static) {
    let Output { status, stdout, stderr } = in_own_process(test);
    let report = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    print!("{report}");
    assert!(status.success() && report.contains("ran alone"), "{status}");
}

/// Calls a closure when it is dropped.
#[derive(Debug)]
pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    /// Arms it.
    pub fn new(action: F) -> Self {
        Self(Some(action))
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

//! The list of cases, which a program of the user's own can extend.

use std::fmt;
use std::process::ExitCode;

use crate::contenders::conduit::QueueFactory;
use crate::{Case, Conduit, Setup, Side, cases, cli};

/// Every case that the tool knows, and any that were added.
#[must_use]
pub struct Suite {
    queues: Vec<QueueFactory>,
    cases: Vec<Box<dyn Fn(Setup) -> Case>>,
}

impl Suite {
    /// The cases that come with the tool.
    pub fn standard() -> Self {
        Self { queues: Vec::new(), cases: Vec::new() }
    }

    /// Adds a queue to every case that moves items from producers to consumers.
    ///
    /// `make` is given the capacity, or `None` for an unbounded queue.
    pub fn queue<Q: Conduit + 'static>(
        mut self,
        name: &str,
        make: impl Fn(Option<usize>) -> Q + 'static,
    ) -> Self {
        self.queues.push(QueueFactory::new(Side::Ours, name, make));
        self
    }

    /// Adds a case, which `make` builds from the settings on the command line.
    pub fn case(mut self, make: impl Fn(Setup) -> Case + 'static) -> Self {
        self.cases.push(Box::new(make));
        self
    }

    /// Builds every case, ready to be measured.
    pub fn cases(&self, setup: Setup) -> Vec<Case> {
        let mut all = cases::all(setup, &self.queues);
        all.extend(self.cases.iter().map(|make| make(setup)));
        all
    }

    /// Does what the process's arguments ask, as the `shiftwork-bench` program does.
    #[must_use]
    pub fn main(&self) -> ExitCode {
        cli::main(self)
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite").finish_non_exhaustive()
    }
}

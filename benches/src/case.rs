//! A case: one job, and the contenders that each do it their own way.

use std::fmt;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{probe, startup};

/// The family that a case belongs to, as named on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Group {
    /// Thread pools.
    Pools,
    /// First-in-first-out and priority queues.
    Queues,
    /// Delay queues and scheduled pools.
    Timers,
    /// Earliest-deadline-first executors.
    Deadlines,
    /// Executors that borrow another's threads.
    Adaptors,
    /// Fibers.
    Fibers,
    /// Allocations, footprint, stalls and growth.
    Memory,
    /// Fork-join and parallel loops.
    Forks,
    /// Futures as tasks, and async queues.
    Futures,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a case's figures count. Less is better in every unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// Nanoseconds on the wall clock.
    Ns,
    /// Nanoseconds of processor time, summed over the threads that do the job.
    CpuNs,
    /// Bytes.
    Bytes,
    /// Calls that ask the allocator for memory.
    Allocations,
    /// Hundredths of some whole, which the title names.
    Percent,
    /// Multiples of some base, which the title names.
    Times,
}

impl Unit {
    /// The multiple of this unit that suits figures near `typical`: a divisor and its symbol.
    pub fn scale(self, typical: f64) -> (f64, &'static str) {
        let time = |[ns, us, ms]: [&'static str; 3]| match typical {
            ..1e4 => (1.0, ns),
            ..1e7 => (1e3, us),
            _ => (1e6, ms),
        };
        match self {
            Self::Ns => time(["ns", "µs", "ms"]),
            Self::CpuNs => time(["ns CPU", "µs CPU", "ms CPU"]),
            Self::Bytes => (1.0, "bytes"),
            Self::Allocations => (1.0, "allocations"),
            Self::Percent => (1.0, "%"),
            Self::Times => (1.0, "times"),
        }
    }
}

/// The settings that every case is built from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// How many threads each pool gets.
    pub workers: usize,
    /// The factor applied to every case's size.
    pub scale: f64,
}

impl Setup {
    /// Settings for pools of `workers` threads and cases of `scale` times their usual size.
    pub fn new(workers: usize, scale: f64) -> Self {
        Self { workers, scale }
    }

    /// Scales a case's usual size. The result is at least 1.
    pub fn size(self, usual: usize) -> usize {
        ((usual as f64 * self.scale).round() as usize).max(1)
    }
}

impl Default for Setup {
    /// Two workers, and the usual sizes.
    fn default() -> Self {
        Self::new(2, 1.0)
    }
}

/// Whether a contender is being evaluated or is a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// It is measured against the best peer.
    Ours,
    /// It is a baseline.
    Peer,
}

/// One way of doing a case's job.
pub struct Contender {
    name: String,
    side: Side,
    run: Box<dyn Fn() -> f64>,
    /// The seconds for which a run may leave the process idle. A user's own job has no limit.
    pub(crate) idle_limit: Option<u32>,
}

impl Contender {
    /// Its name in tables.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is ours or a peer.
    pub fn side(&self) -> Side {
        self.side
    }

    /// Does the job once and returns what it cost, in the case's unit.
    ///
    /// Calls are serialized, since processor time, the heap and the tally belong to the whole process.
    ///
    /// # Panics
    ///
    /// If the contender loses or repeats any of the work, or if its threads cannot be started.
    pub fn measure(&self) -> f64 {
        self.try_measure().unwrap_or_else(|error| panic!("{}: {error:#}", self.name))
    }

    /// Like [`measure`](Self::measure), but returns an error if the contender cannot be started.
    pub(crate) fn try_measure(&self) -> anyhow::Result<f64> {
        static RUN_LOCK: Mutex<()> = Mutex::new(());
        let _guard = RUN_LOCK.lock();
        let run = || {
            // Some pools do not join their threads: let those of the last run end.
            probe::pause_for_threads();
            (self.run)()
        };
        startup::catch(|| match self.idle_limit {
            Some(seconds) => probe::exit_if_idle(&self.name, seconds, run),
            None => run(),
        })
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contender")
            .field("name", &self.name)
            .field("side", &self.side)
            .finish_non_exhaustive()
    }
}

/// One job, and the contenders that each do it their own way.
///
/// A contender is a closure that sets itself up, does the job, checks that all of it was done, and
/// returns the cost. Building a case runs nothing.
#[derive(Debug)]
#[must_use]
pub struct Case {
    pub(crate) group: Group,
    also_in: Option<Group>,
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) unit: Unit,
    pub(crate) headline: bool,
    pub(crate) contenders: Vec<Contender>,
}

impl Case {
    /// A case with no contenders yet. `name` selects it; `title` says what is measured.
    pub fn new(
        group: Group,
        name: impl Into<String>,
        title: impl Into<String>,
        unit: Unit,
    ) -> Self {
        Self {
            group,
            also_in: None,
            name: name.into(),
            title: title.into(),
            unit,
            headline: true,
            contenders: Vec::new(),
        }
    }

    /// Adds a contender to be measured against the best peer. The first gives the case its ratio.
    pub fn ours(self, name: impl Into<String>, run: impl Fn() -> f64 + 'static) -> Self {
        self.contender(Side::Ours, name, run)
    }

    /// Adds a contender as a baseline.
    pub fn peer(self, name: impl Into<String>, run: impl Fn() -> f64 + 'static) -> Self {
        self.contender(Side::Peer, name, run)
    }

    /// Marks the case as a variation on another, which keeps it out of the quick run, and out of
    /// the chart unless it loses.
    pub fn variation(mut self) -> Self {
        self.headline = false;
        self
    }

    /// Makes a second group select the case too.
    pub fn also_in(mut self, group: Group) -> Self {
        self.also_in = Some(group);
        self
    }

    /// Its group.
    pub fn group(&self) -> Group {
        self.group
    }

    /// The name that selects it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its figures count.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Its contenders, in the order that they were added.
    pub fn contenders(&self) -> &[Contender] {
        &self.contenders
    }

    pub(crate) fn is_in(&self, group: Group) -> bool {
        self.group == group || self.also_in == Some(group)
    }

    pub(crate) fn contender(
        mut self,
        side: Side,
        name: impl Into<String>,
        run: impl Fn() -> f64 + 'static,
    ) -> Self {
        self.contenders.push(Contender {
            name: name.into(),
            side,
            run: Box::new(run),
            idle_limit: None,
        });
        self
    }
}

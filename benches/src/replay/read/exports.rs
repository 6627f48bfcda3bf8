//! What is known of the files that other tools write: their columns, and their rows that are not
//! jobs.

use std::collections::HashMap;

use super::columns::{Column, Header};
use super::rows::{Row, Syntax};
use super::summary::Skip;

/// Each tool, columns that only its files have together, and the flags that read them.
const TOOLS: [(&str, [&str; 2], &str); 4] = [
    (
        "JMeter",
        ["timeStamp", "elapsed"],
        "--arrival-column timeStamp --cost-column elapsed --unit ms",
    ),
    (
        "k6",
        ["metric_name", "metric_value"],
        "--where metric_name=http_req_duration --arrival-column timestamp --arrival-unit s \
         --cost-column metric_value --cost-unit ms --logged-at-end",
    ),
    (
        "k6",
        ["metric", "data.value"],
        "--where metric=http_req_duration --arrival-column data.time --cost-column data.value \
         --cost-unit ms --logged-at-end",
    ),
    ("sacct", ["Submit", "Elapsed"], "--arrival-column Submit --cost-column Elapsed"),
];

/// How many fields a row has in the Standard Workload Format.
const SWF_FIELDS: usize = 18;

/// A sentence with the flags for this file, if its tool is known.
pub(super) fn advice(header: &Header) -> Option<String> {
    let has = |name: &&str| header.exactly(name).is_some();
    let known = TOOLS.into_iter().find(|(_, names, _)| names.iter().all(has));
    let fields = &header.row.fields;
    let is_swf = fields.len() == SWF_FIELDS && fields.iter().all(|f| f.parse::<f64>().is_ok());
    let swf = ("the Standard Workload Format", "--arrival-column 2 --cost-column 4 --unit s");
    let (tool, flags) = known.map(|(tool, _, flags)| (tool, flags)).or(is_swf.then_some(swf))?;
    Some(format!("For {tool}, try {flags}"))
}

/// Finds the rows whose time other rows also count.
pub(super) enum Nesting {
    JMeter(Box<JMeter>),
    /// A step's id is its job's, a dot and a name. It comes after its job.
    SlurmIds {
        id: Column,
        job: String,
    },
    /// With no ids, only the steps that Slurm itself names can be told.
    SlurmNames(Option<Column>),
    Flat,
}

impl Nesting {
    /// `times` are the columns of the arrival and the cost.
    pub(super) fn of(header: &Header, syntax: Syntax, times: [&Column; 2]) -> Self {
        // Without a header, sacct's first column is the id unless it is asked for others.
        let is_bare = !header.is_present() && syntax == Syntax::Delimited(b'|');
        let first = header.at(0).filter(|first| is_bare && !times.contains(&first));
        if let Some(jmeter) = JMeter::of(header) {
            Self::JMeter(Box::new(jmeter))
        } else if let Some(id) = header.exactly("JobID").or(header.exactly("JobIDRaw")).or(first) {
            Self::SlurmIds { id, job: String::new() }
        } else if header.exactly("Submit").is_some() && times[1].name().starts_with("Elapsed") {
            Self::SlurmNames(header.exactly("JobName"))
        } else {
            Self::Flat
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        matches!(self, Self::SlurmNames(_)).then(|| {
            "With no JobID column, Slurm's job steps may have been counted as jobs. Export that \
             column, or leave the steps out with `sacct -X`."
                .to_owned()
        })
    }

    /// Has to see every row, in order.
    pub(super) fn classify(&mut self, row: &Row) -> Option<Skip> {
        match self {
            Self::JMeter(jmeter) => jmeter.classify(row),
            Self::SlurmIds { id, job } => match id.get(row).split_once('.') {
                Some((owner, step)) => (owner == job || is_slurm_step(step)).then_some(Skip::Step),
                None => {
                    id.get(row).clone_into(job);
                    None
                }
            },
            Self::SlurmNames(name) => is_slurm_step(name.as_ref()?.get(row)).then_some(Skip::Step),
            Self::Flat => None,
        }
    }
}

fn is_slurm_step(name: &str) -> bool {
    matches!(name, "batch" | "extern")
}

pub(super) struct JMeter {
    start: Column,
    elapsed: Column,
    label: Column,
    message: Option<Column>,
    thread: Option<Column>,
    url: Option<Column>,
    /// Each thread's latest sample.
    samples: HashMap<String, Sample>,
}

struct Sample {
    label: String,
    /// When it started and ended, if the file counts milliseconds.
    times: Option<(u64, u64)>,
    has_numbered_parts: bool,
}

impl JMeter {
    /// A file with no header has the default columns, of which the eighth is `success`.
    fn of(header: &Header) -> Option<Self> {
        let is_bare =
            !header.is_present() && matches!(header.row.fields.get(7), Some("true" | "false"));
        let column = |name: &str, index| match is_bare {
            true => header.at(index),
            false => header.matching(|other| other.eq_ignore_ascii_case(name)).pop(),
        };
        Some(Self {
            start: column("timeStamp", 0)?,
            elapsed: column("elapsed", 1)?,
            label: column("label", 2)?,
            message: column("responseMessage", 4),
            thread: column("threadName", 5),
            url: column("URL", 13),
            samples: HashMap::new(),
        })
    }

    /// A transaction says so in its message, which is blank if the end of the test cut it short.
    /// The parts of a sample, its redirects and embedded resources, follow it as `label-0`,
    /// `label-1` and so on, or are labelled with their URLs and lie within its time.
    fn classify(&mut self, row: &Row) -> Option<Skip> {
        let [message, thread, url] = [&self.message, &self.thread, &self.url]
            .map(|column| column.as_ref().map(|column| column.get(row)));
        if message.is_some_and(|message| message.starts_with("Number of samples in transaction"))
            || (message, url) == (Some(""), Some("null"))
        {
            return Some(Skip::Transaction);
        }
        let (label, thread) = (self.label.get(row), thread.unwrap_or_default());
        let [start, elapsed] = [&self.start, &self.elapsed].map(|c| c.get(row).parse::<u64>().ok());
        let times =
            start.zip(elapsed).map(|(start, elapsed)| (start, start.saturating_add(elapsed)));
        if let Some(parent) = self.samples.get_mut(thread) {
            let number = label.strip_prefix(&parent.label).and_then(|rest| rest.strip_prefix('-'));
            let is_after = start.zip(parent.times).is_some_and(|(start, (_, to))| start > to);
            let is_numbered = number.filter(|_| !is_after).is_some_and(|number| {
                let is_later = number.split('-').all(|part| part.parse::<u32>().is_ok());
                number == "0" || parent.has_numbered_parts && is_later
            });
            let is_within = times
                .zip(parent.times)
                .is_some_and(|((start, end), (from, to))| (from..to).contains(&start) && end <= to);
            if is_numbered || is_within && !thread.is_empty() && label.contains("://") {
                parent.has_numbered_parts |= is_numbered;
                return Some(Skip::SubSample);
            }
        }
        let sample = Sample { label: label.to_owned(), times, has_numbered_parts: false };
        self.samples.insert(thread.to_owned(), sample);
        None
    }
}

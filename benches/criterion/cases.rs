//! Every case of `compare` under criterion, named `group/case/contender`.

use std::time::Duration;

use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput};
use shiftwork_bench::{Setup, Suite, Unit};

/// The figure that a contender reports about itself, which need not be a time.
struct Reported(Unit);

impl Measurement for Reported {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("`iter_custom` supplies every value")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Reported {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        let (divisor, symbol) = self.0.scale(typical);
        values.iter_mut().for_each(|value| *value /= divisor);
        symbol
    }

    fn scale_throughputs(&self, typical: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_values(typical, values)
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        self.scale_values(0.0, values)
    }
}

fn main() {
    let mut setup = Setup::default();
    // Without this flag it is `cargo test`, which runs each case once to see that it works.
    if !std::env::args().any(|arg| arg == "--bench") {
        setup.scale = 0.001;
    }
    for case in Suite::standard().cases(setup) {
        let mut criterion = Criterion::default()
            .with_measurement(Reported(case.unit()))
            .sample_size(10)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(2))
            .configure_from_args();
        let mut group = criterion.benchmark_group(format!("{}/{}", case.group(), case.name()));
        group.sampling_mode(SamplingMode::Flat);
        for contender in case.contenders() {
            group.bench_function(contender.name(), |bencher| {
                // Criterion refuses a figure of zero, which is what some leave behind of a burst.
                let measure = |_| contender.measure().max(f64::EPSILON);
                bencher.iter_custom(|runs| (0..runs).map(measure).sum());
            });
        }
        group.finish();
    }
}

//! The command line.

use std::fmt::Display;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use shiftwork_fiber::FiberPool;
use shiftwork_fiber::net::TcpListener;

use crate::server::{self, Proxy, Settings};

const USAGE: &str = "usage: proxy PORT HOST:PORT [IDLE_SECONDS [DRAIN_SECONDS]]    \
                     (PORT 0 picks a free one; the defaults are 60 and 30 seconds)";

pub(crate) fn run() -> ExitCode {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.into_string().ok());
    let Some((port, settings)) = arguments.collect::<Option<Vec<_>>>().and_then(|all| parse(&all))
    else {
        warn(USAGE);
        return ExitCode::from(2);
    };
    if let Err(error) = serve(port, settings) {
        warn(error);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

pub(crate) fn parse(arguments: &[String]) -> Option<(u16, Settings)> {
    let [port, upstream, timeouts @ ..] = arguments else { return None };
    let seconds = |index: usize, default| {
        let seconds = timeouts.get(index).map_or(Ok(default), |text| text.parse());
        Duration::try_from_secs_f64(seconds.ok()?).ok()
    };
    let settings = Settings {
        upstream: upstream.clone(),
        idle_timeout: seconds(0, 60.0).filter(|idle| !idle.is_zero())?,
        drain_timeout: seconds(1, 30.0)?,
        on_failure: Box::new(warn),
    };
    let has_port = upstream.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    (has_port && timeouts.len() <= 2).then_some((port.parse().ok()?, settings))
}

fn serve(port: u16, settings: Settings) -> io::Result<()> {
    let (proxy, stop) = (Proxy::new(FiberPool::builder(), settings)?, server::on_sigterm()?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let _ = writeln!(io::stdout(), "listening on {}", listener.local_addr()?);
    let cut_off = proxy.run(listener, stop)?;
    if cut_off > 0 {
        warn(format_args!("the drain timed out, and cut off {cut_off} connections"));
    }
    Ok(())
}

/// Unlike `eprintln!`, this does not panic if standard error has been closed.
fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "proxy: {message}");
}

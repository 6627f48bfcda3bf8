//! The command line.

use std::error::Error;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::ExitCode;

use shiftwork_fiber::net::TcpListener;

use crate::store::Store;
use crate::warn::warn;
use crate::{log, server};

pub(crate) fn run() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let port = arguments.first().and_then(|port| port.to_str()?.parse().ok());
    let (Some(port), [_, log]) = (port, arguments.as_slice()) else {
        warn("usage: kv PORT LOG_FILE    (PORT is 0 to 65535; 0 picks a free one)");
        return ExitCode::from(2);
    };
    match serve(port, log.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            warn(error);
            ExitCode::FAILURE
        }
    }
}

#[allow(unsafe_code)]
pub(crate) fn serve(port: u16, path: &Path) -> Result<(), Box<dyn Error>> {
    let (log, entries) =
        log::Log::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
    if log.torn_bytes > 0 {
        warn(format_args!("{}: removed a torn tail of {} bytes", path.display(), log.torn_bytes));
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    // Unlike `println!`, this does not panic if standard output has been closed.
    let _ = writeln!(io::stdout(), "listening on {}", listener.local_addr()?);
    let main = move || Ok(server::accept_all(&listener, &Store::start(log, entries)?)?);
    // SAFETY: nothing in this program uses a scoped thread-local.
    unsafe { shiftwork_fiber::run(main) }?
}

//! The server runs in a process of its own, so that it can be killed.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, io, thread};

use crate::log::Log;
use crate::resp::MAX_REQUEST;

const LOG_VARIABLE: &str = "SHIFTWORK_KV_TEST_LOG";
const PATIENCE: Duration = Duration::from_secs(60);

/// This test program, started again to act as the server. Dropping it sends `SIGKILL`.
struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    /// Starts the calling test over in a new process, where `scratch_or_serve` turns it aside.
    fn start(log: &Path) -> Self {
        let test = thread::current().name().unwrap().to_owned();
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", &test, "--nocapture"])
            .env(LOG_VARIABLE, log)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let address = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .find_map(|line| line.ok()?.split_once("listening on ")?.1.parse().ok())
            .expect("the server ended before it listened");
        Self { process, address }
    }

    fn connect(&self) -> Client {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(BufReader::new(stream))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// A directory for the log. In the server's process, this runs the server instead.
fn scratch_or_serve() -> tempfile::TempDir {
    if let Some(log) = env::var_os(LOG_VARIABLE) {
        crate::serve(0, log.as_ref()).unwrap();
    }
    tempfile::tempdir().unwrap()
}

struct Client(BufReader<TcpStream>);

impl Client {
    /// Sends raw bytes, and reads a reply that has no line break within it.
    fn ask(&mut self, request: impl AsRef<[u8]>) -> io::Result<String> {
        self.0.get_mut().write_all(request.as_ref())?;
        let mut reply = String::new();
        self.0.read_line(&mut reply)?;
        if reply.starts_with('$') && reply != "$-1\r\n" {
            reply.clear();
            self.0.read_line(&mut reply)?;
        }
        Ok(reply.trim_end().to_owned())
    }
}

#[test]
fn every_acknowledged_write_survives_a_kill() {
    let scratch = scratch_or_serve();
    let log = scratch.path().join("log");
    let mut acknowledged = Vec::new();
    for life in 0..3 {
        let server = Server::start(&log);
        let (report, reports) = mpsc::channel();
        for writer in 0..16 {
            let (mut client, report) = (server.connect(), report.clone());
            thread::spawn(move || {
                for key in (0..).map(|n| format!("{life}-{writer}-{n}")) {
                    match client.ask(format!("SET {key} value-{key}\r\n")) {
                        Ok(reply) if reply == "+OK" => report.send(key).unwrap(),
                        _ => break,
                    }
                }
            });
        }
        drop(report);
        acknowledged.extend(reports.iter().take(200));
        drop(server);
        acknowledged.extend(reports);
    }
    assert!(acknowledged.len() >= 600, "writes were refused");

    let server = Server::start(&log);
    let mut client = server.connect();
    for key in acknowledged {
        let value = client.ask(format!("GET {key}\r\n")).unwrap();
        assert_eq!(value, format!("value-{key}"));
    }
}

#[test]
fn a_bad_request_gets_an_error_and_harms_no_other_client() {
    let scratch = scratch_or_serve();
    let server = Server::start(&scratch.path().join("log"));
    let mut bystander = server.connect();
    let set = "*3\r\n$3\r\nset\r\n$1\r\nk\r\n$3\r\na b\r\n";
    assert_eq!(bystander.ask(set).unwrap(), "+OK");
    let mut stalled = server.connect();
    assert_eq!(stalled.ask("PING\r\n*2\r\n$3\r\nGE").unwrap(), "+PONG");

    let huge = 4 * MAX_REQUEST;
    let oversized = format!("*2\r\n$3\r\nGET\r\n${huge}\r\n{}\r\n", "x".repeat(huge));
    let long_line = "x".repeat(10_000);
    for (request, complaint) in [
        ("*two\r\n", "expected '*' and a length"),
        ("*1\r\n$-5\r\n", "expected '$' and a length"),
        ("*1\r\n$99999999999999999999999\r\n", "expected '$'"),
        ("*1\r\n$2\r\nPING\r\n", "longer than the stated 2 bytes"),
        ("*1000000\r\n", "more than 1024 words"),
        (&oversized, "more than 1048576 bytes"),
        (&long_line, "more than 4096 bytes"),
        ("FLY\r\n", "unknown command 'FLY'"),
        ("GET\r\n", "wrong number of arguments for 'GET'"),
    ] {
        let reply = server.connect().ask(request).unwrap();
        assert!(reply.starts_with("-ERR ") && reply.contains(complaint), "{reply}");
        assert_eq!(bystander.ask("GET k\r\n").unwrap(), "a b");
    }
    assert_eq!(stalled.ask("T\r\n$4\r\nnone\r\n").unwrap(), "$-1");
}

/// Writes two records, and returns the file's length after the first.
fn write_two_records(path: &Path) -> usize {
    let (mut log, _) = Log::open(path).unwrap();
    log.append(&[(b"a".into(), b"first".into())]).unwrap();
    let first = fs::read(path).unwrap().len();
    log.append(&[(b"b".into(), b"second".into())]).unwrap();
    first
}

#[test]
fn a_torn_last_record_is_cut_off() {
    let scratch = tempfile::tempdir().unwrap();
    let whole = scratch.path().join("whole");
    let first = write_two_records(&whole);
    let bytes = fs::read(&whole).unwrap();
    for len in [first + 1, first + 16, bytes.len() - 1] {
        let torn = scratch.path().join(len.to_string());
        fs::write(&torn, &bytes[..len]).unwrap();
        let (_, entries) = Log::open(&torn).unwrap();
        assert_eq!(entries, [(b"a".into(), b"first".into())].into());
        assert_eq!(fs::read(&torn).unwrap(), bytes[..first]);
    }
}

#[test]
fn a_damaged_log_is_refused_and_left_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let whole = scratch.path().join("whole");
    for at in 0..write_two_records(&whole) {
        let mut bytes = fs::read(&whole).unwrap();
        bytes[at] ^= 0x40;
        let damaged = scratch.path().join(at.to_string());
        fs::write(&damaged, &bytes).unwrap();
        let error = Log::open(&damaged).err().expect("damage went unseen").to_string();
        assert!(error.contains("damaged") || error.contains("not a kv log"), "{error}");
        assert_eq!(fs::read(&damaged).unwrap(), bytes);
    }
}

#[test]
fn two_servers_cannot_share_a_log() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("log");
    let _first = Log::open(&path).unwrap();
    let error = Log::open(&path).err().expect("the log was opened twice");
    assert!(error.to_string().contains("another server"), "{error}");
}

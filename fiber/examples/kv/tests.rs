//! The server runs in a process of its own, so that it can be killed.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, io, thread};

use crate::log::{Log, MAGIC};
use crate::resp::MAX_REQUEST;

const LOG_VARIABLE: &str = "SHIFTWORK_KV_TEST_LOG";
const PATIENCE: Duration = Duration::from_secs(60);

/// This test program, started again to act as the server. Dropping it sends `SIGKILL`.
struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    fn start(log: &Path) -> Self {
        Self::start_with(log, &mut Command::new(env::current_exe().unwrap()))
    }

    /// Runs the calling test again in a new process, where `scratch_or_serve` starts the server.
    fn start_with(log: &Path, this_program: &mut Command) -> Self {
        let test = thread::current().name().unwrap().to_owned();
        let mut process = this_program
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
        crate::cli::serve(0, log.as_ref()).unwrap();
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
        ("SET k \"open\r\n", "unbalanced quotes"),
        ("SET k 'a'b\r\n", "unbalanced quotes"),
        ("FLY\r\n", "unknown command 'FLY'"),
        ("GET\r\n", "wrong number of arguments for 'GET'"),
    ] {
        let reply = server.connect().ask(request).unwrap();
        assert!(reply.starts_with("-ERR ") && reply.contains(complaint), "{reply}");
        assert_eq!(bystander.ask("GET k\r\n").unwrap(), "a b");
    }
    assert_eq!(stalled.ask("T\r\n$4\r\nnone\r\n").unwrap(), "$-1");
}

#[test]
fn an_inline_command_may_quote_its_words() {
    let scratch = scratch_or_serve();
    let server = Server::start(&scratch.path().join("log"));
    let mut client = server.connect();
    for (typed, stored) in [
        (r#""x""#, "x"),
        (r#""two words" "#, "two words"),
        (r#""\x41\t\"\\\xzz""#, "A\t\"\\xzz"),
        (r#"'it\'s "\n"'"#, r#"it's "\n""#),
        (r#""""#, ""),
        (r"a\b", r"a\b"),
        ("HTTP/1.1", "HTTP/1.1"),
    ] {
        assert_eq!(client.ask(format!("SET 'b' {typed}\r\n")).unwrap(), "+OK", "{typed}");
        assert_eq!(client.ask("GET b\r\n").unwrap(), stored);
    }
}

#[test]
fn nothing_is_obeyed_after_quit_or_in_an_http_request() {
    let scratch = scratch_or_serve();
    let server = Server::start(&scratch.path().join("log"));
    for (opening, reply) in [
        ("quit\r\n", "+OK"),
        ("*1\r\n$4\r\nQUIT\r\n", "+OK"),
        ("POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP"),
        ("PUT /k HTTP/1.0\r\n\r\n", "HTTP"),
        ("post /\r\n", "HTTP"),
        ("host:localhost\r\n", "HTTP"),
    ] {
        let mut client = server.connect();
        client.0.get_mut().write_all(format!("{opening}SET k v\r\n").as_bytes()).unwrap();
        client.0.get_ref().shutdown(Shutdown::Write).unwrap();
        let replies = io::read_to_string(client.0).unwrap();
        assert_eq!(server.connect().ask("DBSIZE\r\n").unwrap(), ":0", "{opening}");
        assert!(replies.lines().count() == 1 && replies.contains(reply), "{replies}");
    }
}

#[test]
fn the_server_outlives_its_standard_error() {
    let scratch = scratch_or_serve();
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 32 && exec "$0" "$@""#]).arg(env::current_exe().unwrap());
    let server = Server::start_with(&scratch.path().join("log"), limited.stderr(writer));
    // There are too few descriptors for these, which the server tries to report.
    let mut clients: Vec<_> = (0..40).map(|_| server.connect()).collect();
    for _ in 0..2 {
        assert_eq!(clients[0].ask("PING\r\n").unwrap(), "+PONG");
    }
    drop(clients);
    assert_eq!(server.connect().ask("SET k v\r\n").unwrap(), "+OK");
}

/// Writes two records, and returns the file's length after the first.
fn write_two_records(path: &Path) -> usize {
    let (mut log, _) = Log::open(path).unwrap();
    log.append(&[(b"a".into(), b"first".into())]).unwrap();
    let first = fs::read(path).unwrap().len();
    log.append(&[(b"b".into(), b"second".into())]).unwrap();
    first
}

/// Writes `bytes` to a file that has never been locked. A server that another test is starting
/// shares this process's locks until its `exec`, so a log cannot be relied on to open twice.
fn new_file(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, bytes).unwrap();
    path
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
fn zeros_at_the_end_are_a_torn_tail_wherever_they_begin() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("log");
    let first = write_two_records(&path);
    let whole = fs::read(&path).unwrap();
    for written in MAGIC.len()..=whole.len() {
        let ends = [MAGIC.len(), first, whole.len()];
        let records = ends.iter().rposition(|&end| end <= written).unwrap();
        for len in [whole.len(), whole.len() + 4096] {
            let mut bytes = whole[..written].to_vec();
            bytes.resize(len, 0);
            let path = new_file(&bytes);
            let (log, entries) = Log::open(&path).unwrap();
            assert_eq!((entries.len(), log.torn_bytes), (records, len - ends[records]));
            assert_eq!(fs::read(&path).unwrap(), whole[..ends[records]]);
        }
    }
}

#[test]
fn a_log_whose_first_line_was_torn_starts_empty() {
    for (written, len) in [(5, 5), (5, MAGIC.len()), (0, MAGIC.len())] {
        let path = new_file(&[&MAGIC[..written], &vec![0; len - written]].concat());
        assert!(Log::open(&path).unwrap().1.is_empty());
        assert_eq!(fs::read(&path).unwrap(), MAGIC);
    }
}

#[test]
fn a_stored_log_of_version_1_opens_whole_although_its_last_value_ends_in_zeros() {
    let stored = b"shiftwork kv log 1\n\
        \x01\0\0\0\x03\0\0\0\x99\x10\xf3\x27\xa8\x87\x0a\x28aone\
        \x01\0\0\0\x03\0\0\0\x6a\xd1\x84\x97\x2b\x9e\xab\x87b2\0\0";
    let path = new_file(stored);
    let (_, entries) = Log::open(&path).unwrap();
    assert_eq!(entries, [(b"a".into(), b"one".into()), (b"b".into(), b"2\0\0".into())].into());
    assert_eq!(fs::read(&path).unwrap(), stored);
}

#[test]
fn zeros_do_not_excuse_damage_before_the_tail() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("log");
    let first = write_two_records(&path);
    let whole = fs::read(&path).unwrap();
    let zeroed = [MAGIC.len()..first, first - 2..first, 0..whole.len()].map(|range| {
        let mut bytes = whole.clone();
        bytes[range].fill(0);
        bytes
    });
    let flipped = (0..whole.len()).map(|at| {
        let mut bytes = [&whole[..], &[0; 64]].concat();
        bytes[at] ^= 0x40;
        bytes
    });
    for bytes in flipped.chain(zeroed) {
        let path = new_file(&bytes);
        assert!(Log::open(&path).is_err(), "{}", bytes.escape_ascii());
        assert_eq!(fs::read(&path).unwrap(), bytes);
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

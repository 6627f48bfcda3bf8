//! Talks to the server over a socket. It is one test, since it ends with a signal to the process.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{self, Command};
use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);
const QUICK: &str = "/stretch?deadline_ms=60000&rounds=0";
const ENDLESS: &str = "/stretch?deadline_ms=600000&rounds=99999999999999";

struct Client(SocketAddr);

impl Client {
    fn send(&self, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.0).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }

    fn wait_for_metric(&self, name: &str, value: u32) {
        let line = format!("shiftwork_{name} {value}\n");
        until(&line, || answer(self.send("/metrics")).contains(&line));
    }
}

fn until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never came about: {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

fn answer(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[track_caller]
fn expect(socket: TcpStream, status: u16, text: &str) {
    let answer = answer(socket);
    assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(text), "{answer}");
}

#[test]
fn the_server_answers_sheds_cancels_and_drains() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener =
        runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let client = Client(listener.local_addr().unwrap());
    let limits = super::Limits { running: 1, admitted: 1 };
    let server =
        thread::spawn(move || runtime.block_on(super::serve(listener, 1, limits)).unwrap());

    // The SHA-256 of "correct horse".
    expect(client.send(QUICK), 200, "4104d36f8da2c254349f85836793ebe0");
    for way in ["blocking", "triage", "limit", "shed"] {
        expect(client.send(&format!("/stretch-{way}?deadline_ms=60000&rounds=0")), 200, "4104d36f");
        expect(client.send(&format!("/stretch-{way}?deadline_ms=0")), 503, "");
    }
    expect(client.send("/stretch?importance=utmost"), 400, "importance");
    expect(client.send("/stretch?deadline_ms=5&rounds=99999999999999"), 503, "deadline");

    // One request takes the worker for good, and two more fill the queue to where `low` is shed.
    client.wait_for_metric(r#"running{executor="stretch"}"#, 0);
    let hog = client.send(ENDLESS);
    client.wait_for_metric(r#"running{executor="stretch"}"#, 1);
    let [impatient, patient] = [ENDLESS, QUICK].map(|path| client.send(path));
    client.wait_for_metric(r#"queued{executor="stretch"}"#, 2);
    expect(client.send(&format!("{QUICK}&importance=low")), 503, "shed");
    let important = client.send(&format!("{QUICK}&importance=high"));
    client.wait_for_metric(r#"queued{executor="stretch"}"#, 3);

    drop(impatient);
    client.wait_for_metric(r#"queued{executor="stretch"}"#, 2);

    let kill = format!("kill -TERM {}", process::id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    until("the listener closes", || TcpStream::connect(client.0).is_err());
    drop(hog);
    expect(patient, 200, "4104d36f");
    expect(important, 200, "4104d36f");
    until("the server ends", || server.is_finished());
    server.join().unwrap();
}

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_pool::{ManualClock, Reason};

use crate::dispatcher::{ATTEMPTS, BACKLOG, BURST, Dispatcher};
use crate::server::Server;

/// Longer than the test.
const HOUR: Duration = Duration::from_secs(3600);

/// The endpoint and the event of every request that has reached the server.
#[derive(Clone, Default)]
struct Requests(Arc<Mutex<Vec<(String, usize)>>>);

impl Requests {
    fn to(&self, endpoint: &str) -> Vec<usize> {
        let all = self.0.lock().unwrap();
        all.iter().filter(|(other, _)| other == endpoint).map(|&(_, event)| event).collect()
    }
}

#[track_caller]
fn eventually(expected: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(20), "waited in vain until {expected}");
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn one_tenant_floods_and_one_endpoint_hangs_and_the_others_are_served() {
    let (requests, clock) = (Requests::default(), ManualClock::new());
    let (release, released) = mpsc::channel::<()>();
    let (seen, released) = (requests.clone(), Mutex::new(released));
    let server = Server::start(move |endpoint, event| {
        seen.0.lock().unwrap().push((endpoint.to_owned(), event.parse().unwrap()));
        match endpoint {
            "/hung" => _ = released.lock().unwrap().recv(),
            "/flaky" if seen.to("/flaky").len() % 3 > 0 => return 503,
            "/broken" => return 500,
            _ => {}
        }
        200
    })
    .unwrap();
    // Leaked, so that a failure is reported and does not wait for the backlog.
    let dispatcher = Dispatcher::new(server.address(), HOUR, clock.clone()).unwrap();
    let dispatcher = &*Box::leak(Box::new(dispatcher));
    let send = |endpoint, event: usize| dispatcher.send(endpoint, event.to_string());

    // It takes the one worker that the pool starts with.
    (0..2).for_each(|event| drop(send("/hung", event).unwrap()));
    eventually("the endpoint hangs", || requests.to("/hung") == [0]);

    let mut flood: Vec<_> = (0..1000).filter(|&event| send("/flood", event).is_ok()).collect();
    eventually("the flood has had its burst", || requests.to("/flood").len() >= BURST as usize);
    flood.extend((1000..2000).filter(|&event| send("/flood", event).is_ok()));
    assert_eq!(flood.len(), BURST as usize + BACKLOG);
    assert_eq!(send("/flood", 2000).unwrap_err(), Reason::KeyFull);

    let others = [("/flaky", 0), ("/flaky", 1), ("/steady", 0), ("/steady", 1), ("/broken", 0)]
        .map(|(endpoint, event)| send(endpoint, event).unwrap());
    eventually("the others are served", || others.iter().all(|other| other.is_finished()));
    assert_eq!(others.map(|other| other.join().unwrap().is_ok()), [true, true, true, true, false]);
    assert_eq!(requests.to("/steady"), [0, 1]);
    assert_eq!(requests.to("/flaky"), [0, 0, 0, 1, 1, 1]);
    assert_eq!(requests.to("/broken"), [0; ATTEMPTS as usize]);
    assert_eq!(requests.to("/hung"), [0]);
    assert_eq!(requests.to("/flood"), flood[..BURST as usize]);

    drop(release);
    eventually("what was accepted is delivered, in order", || {
        clock.advance(HOUR);
        requests.to("/flood") == flood && requests.to("/hung") == [0, 1]
    });
    dispatcher.shutdown();
}

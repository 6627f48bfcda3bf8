//! The tower layer, with no runtime.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::thread;

use futures::channel::oneshot;
use futures::executor::block_on;
use futures::future::{self, BoxFuture, FutureExt};
use shiftwork_adaptor::tower::{
    AdmissionError, DeadlineLayer, DeadlineLayerBuilder, DeadlineService,
};
use shiftwork_adaptor::{Deadline, Importance, Late, Reason};
use shiftwork_tests::{HOUR, Log, tests};
use tower::limit::ConcurrencyLimit;
use tower::util::BoxCloneSyncService;
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::timers::MS;

/// Its terms, and the work that answers it.
type Request = (Deadline, BoxFuture<'static, ()>);
type Terms = fn(&Request) -> Deadline;
type Inner = BoxCloneSyncService<Request, (), Infallible>;
type Answer = Result<(), AdmissionError<Infallible>>;

fn layer(builder: DeadlineLayerBuilder) -> DeadlineLayer<Terms> {
    builder.build((|request| request.0) as Terms).unwrap()
}

fn inner() -> Inner {
    BoxCloneSyncService::new(service_fn(|(_, work): Request| work.map(Ok)))
}

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Sends a request, and sees that it has to wait.
fn pending<S>(
    service: &DeadlineService<S, Terms>,
    terms: Deadline,
    work: impl Future + Send + 'static,
) -> BoxFuture<'static, Answer>
where
    S: Service<Request, Response = (), Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    let mut response = service.clone().oneshot((terms, work.map(drop).boxed())).boxed();
    assert!(poll(&mut response).is_pending());
    response
}

fn stuck() -> future::Pending<()> {
    future::pending()
}

fn refused(reason: Reason) -> Answer {
    Err(AdmissionError::Refused(reason))
}

tests! {
    fn requests_beyond_the_limit_go_in_by_deadline_whichever_service_they_came_to() {
        let (gate, log) = (layer(DeadlineLayer::builder(Late::Run, 1)), Log::default());
        let (release, released) = oneshot::channel();
        let first = pending(&gate.layer(inner()), Deadline::default(), released);
        let rest = [3, 1, 2].map(|hours| {
            let note = log.noting(hours);
            pending(&gate.layer(inner()), Deadline::within(hours * HOUR), async { note() })
        });
        release.send(()).unwrap();
        let answers = block_on(future::join_all(rest.into_iter().chain([first])));
        assert_eq!((answers, log.take(), gate.stats().on_time), (vec![Ok(()); 4], vec![1, 2, 3], 4));
    }

    fn a_queued_request_fails_at_its_deadline_though_every_place_is_stuck() {
        let gate = layer(DeadlineLayer::builder(Late::DropExpired, 1));
        let service = gate.layer(inner());
        let _hog = pending(&service, Deadline::default(), stuck());
        let late = service.oneshot((Deadline::within(20 * MS), stuck().boxed()));
        assert_eq!(block_on(late), refused(Reason::TooLate));
        assert_eq!(gate.stats().depth(Importance::Medium), 0);
    }

    fn triage_fails_the_least_important_request_at_once() {
        let service = layer(DeadlineLayer::builder(Late::Triage, 1)).layer(inner());
        let _hog = pending(&service, Deadline::default(), stuck());
        let terms = Deadline::within(3 * HOUR).cost(2 * HOUR);
        let low = pending(&service, terms.importance(Importance::Low), stuck());
        let _high = pending(&service, terms.importance(Importance::High), stuck());
        assert_eq!(block_on(low), refused(Reason::TooLate));
        assert_eq!(block_on(service.oneshot((terms, stuck().boxed()))), refused(Reason::Shed));
    }

    fn a_client_that_goes_away_frees_its_place_in_the_queue_in_flight_or_between_them() {
        let gate = layer(DeadlineLayer::builder(Late::Run, 1).bounded(2));
        let (service, terms) = (gate.layer(inner()), Deadline::default());
        let [in_flight, next, queued] = [(); 3].map(|()| pending(&service, terms, stuck()));
        assert_eq!(block_on(service.clone().oneshot((terms, stuck().boxed()))), refused(Reason::Full));
        drop(queued);
        let last = pending(&service, terms, async {});
        drop(in_flight);
        drop(next);
        assert_eq!(block_on(last), Ok(()));
        assert_eq!((gate.stats().removed, gate.stats().abandoned, gate.stats().on_time), (1, 2, 1));
    }

    fn a_response_frees_its_place_before_its_future_is_dropped() {
        let mut service = layer(DeadlineLayer::builder(Late::Run, 1)).layer(inner());
        let mut call = || service.call((Deadline::default(), async {}.boxed()));
        let (_never_polled, mut first, second) = (call(), pin!(call()), call());
        assert_eq!([block_on(&mut first), block_on(second)], [Ok(()), Ok(())]);
    }

    fn the_inner_service_is_called_only_when_it_is_ready_and_that_wait_has_the_deadline_too() {
        // It panics if it is called without being ready.
        let one_at_a_time = ConcurrencyLimit::new(inner(), 1);
        let service = layer(DeadlineLayer::builder(Late::DropExpired, 3)).layer(one_at_a_time);
        let hog = pending(&service, Deadline::default(), stuck());
        let patient = pending(&service, Deadline::default(), async {});
        let hurried = service.oneshot((Deadline::within(20 * MS), stuck().boxed()));
        assert_eq!(block_on(hurried), refused(Reason::TooLate));
        drop(hog);
        assert_eq!(block_on(patient), Ok(()));
    }

    fn an_error_or_a_panic_of_the_inner_service_comes_through_and_frees_the_place() {
        let gate = DeadlineLayer::builder(Late::Run, 1).build(|_: &bool| Deadline::default()).unwrap();
        let service = gate.layer(service_fn(async |panics| if panics { panic!("planned") } else { Err::<(), _>(7) }));
        let panicking = service.clone().oneshot(true);
        assert!(thread::spawn(|| block_on(panicking)).join().is_err());
        for _ in 0..2 {
            assert_eq!(block_on(service.clone().oneshot(false)), Err(AdmissionError::Inner(7)));
        }
    }

    fn racing_clients_that_wait_or_leave_never_exceed_the_limit_or_lose_a_place() {
        struct Running(Arc<AtomicUsize>);
        impl Drop for Running {
            fn drop(&mut self) {
                assert!(self.0.fetch_sub(1, SeqCst) <= 2);
            }
        }
        let (gate, running) = (layer(DeadlineLayer::builder(Late::Triage, 2)), Arc::new(AtomicUsize::new(0)));
        let client = || {
            for _ in 0..3000 {
                let running = Arc::clone(&running);
                let work = async move {
                    running.fetch_add(1, SeqCst);
                    let _running = Running(running);
                    thread::yield_now();
                };
                let mut response = gate.layer(inner()).oneshot((Deadline::within(HOUR), work.boxed()));
                match fastrand::bool() {
                    true => assert_eq!(block_on(response), Ok(())),
                    false => _ = poll(&mut response).map(Result::unwrap),
                }
            }
        };
        thread::scope(|threads| (0..6).for_each(|_| drop(threads.spawn(client))));
        let stats = gate.stats();
        assert_eq!([stats.admitted, stats.on_time + stats.removed + stats.abandoned], [18_000; 2]);
    }
}

//! Uses each optional feature as a user would. `.ci/install` builds this against the packaged crates
//! and against a git URL, and wants a test whose name starts with that of each feature.

use std::convert::Infallible;
use std::time::Duration;

use futures_lite::future::block_on;
use futures_lite::stream::StreamExt;
use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
use shiftwork_adaptor::{Deadline, Late, from_rayon, from_tokio};
use shiftwork_pool::ThreadPool;
use shiftwork_pool::prelude::*;
use tower::{Layer, ServiceExt};

#[test]
fn metrics_reach_a_recorder() {
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder();
    let pool = ThreadPool::new(1).unwrap();
    pool.execute(|| ()).unwrap();
    pool.stats().publish("user");
    assert!(recorder.unwrap().render().contains(r#"shiftwork_accepted_total{executor="user"} 1"#));
}

#[test]
fn rayon_runs_a_task() {
    let rayon = from_rayon(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    assert_eq!(rayon.spawn(rayon::current_thread_index).unwrap().join(), Ok(Some(0)));
}

#[test]
fn stream_gives_a_queues_items() {
    let queue = shiftwork_sync_queue::FifoQueue::unbounded();
    queue.push(7).unwrap();
    queue.close();
    assert_eq!(block_on(queue.stream().collect::<Vec<_>>()), [7]);
}

#[test]
fn testkit_passes_a_pool() {
    shiftwork_pool::testkit::check_executor(|| ThreadPool::new(2).unwrap());
}

#[test]
fn tokio_runs_a_task() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = from_tokio(runtime.handle().clone()).spawn(|| tokio::task::try_id().is_some());
    assert_eq!(runtime.block_on(task.unwrap()), Ok(true));
}

#[test]
fn tower_sheds_a_request_that_cannot_be_on_time() {
    let deadline =
        |cost: &u64| Deadline::within(Duration::from_secs(60)).cost(Duration::from_secs(*cost));
    let layer = DeadlineLayer::builder(Late::Triage, 1).build(deadline).unwrap();
    let service = layer.layer(tower::service_fn(async |cost: u64| Ok::<_, Infallible>(cost)));
    assert_eq!(block_on(service.clone().oneshot(1)).unwrap(), 1);
    let shed: AdmissionError<_> = block_on(service.oneshot(3600)).unwrap_err();
    assert_eq!(shed.status(), 503);
}

#[test]
fn tracing_carries_a_span_to_a_worker() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let pool = ThreadPool::new(1).unwrap();
    let name = || tracing::Span::current().metadata().map(|span| span.name());
    let task = tracing::info_span!("user").in_scope(|| pool.spawn(name));
    assert_eq!(task.unwrap().join(), Ok(Some("user")));
}

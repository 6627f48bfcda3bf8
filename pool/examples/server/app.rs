//! The routes, and the work behind them.

use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{DeadlineHandle, Importance, current};

type Response = (StatusCode, String);

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    rounds: u64,
    deadline_ms: u32,
    #[serde(with = "ImportanceName")]
    importance: Importance,
}

#[derive(Deserialize)]
#[serde(remote = "Importance", rename_all = "lowercase")]
enum ImportanceName {
    Low,
    Medium,
    High,
}

impl Default for Request {
    fn default() -> Self {
        Self { rounds: 200_000, deadline_ms: 100, importance: Importance::Medium }
    }
}

impl Request {
    fn deadline(self) -> Instant {
        Instant::now() + Duration::from_millis(self.deadline_ms.into())
    }
}

pub(crate) fn router(pool: DeadlineHandle, prometheus: PrometheusHandle) -> Router {
    let metrics = async move |State(pool): State<DeadlineHandle>| {
        pool.stats().publish("stretch");
        pool.deadline_stats().publish("stretch");
        prometheus.render()
    };
    Router::new()
        .route("/stretch", get(on_pool))
        .route("/stretch-blocking", get(on_spawn_blocking))
        .route("/metrics", get(metrics))
        .with_state(pool)
}

async fn on_pool(State(pool): State<DeadlineHandle>, Query(request): Query<Request>) -> Response {
    let deadline = request.deadline();
    let job = async {
        // `try_`, because an async handler must not block for room.
        let gate = pool.by(deadline).importance(request.importance);
        let job = gate.try_spawn(move || stretch(request.rounds, deadline));
        // axum drops this future when the client goes away, and with it the handle.
        let job = job.map_err(|refused| refused.to_string())?.cancel_on_drop();
        job.await.map_err(|error| error.to_string())
    };
    respond("pool", request.importance, deadline, job).await
}

async fn on_spawn_blocking(Query(request): Query<Request>) -> Response {
    let deadline = request.deadline();
    let job = tokio::task::spawn_blocking(move || stretch(request.rounds, deadline));
    let job = async { job.await.map_err(|error| error.to_string()) };
    respond("spawn_blocking", request.importance, deadline, job).await
}

async fn respond(
    executor: &'static str,
    importance: Importance,
    deadline: Instant,
    job: impl Future<Output = Result<Option<String>, String>>,
) -> Response {
    let (status, text) = match tokio::time::timeout_at(deadline.into(), job).await {
        Ok(Ok(Some(key))) if Instant::now() <= deadline => (StatusCode::OK, key),
        Ok(Err(why)) => (StatusCode::SERVICE_UNAVAILABLE, why),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the deadline has passed".to_owned()),
    };
    let (importance, code) =
        (format!("{importance:?}").to_lowercase(), status.as_u16().to_string());
    metrics::counter!("requests_total", "executor" => executor, "importance" => importance, "status" => code)
        .increment(1);
    (status, text + "\n")
}

/// Hashes a key over and over, as a password check does. It gives up once nobody wants the answer.
fn stretch(rounds: u64, deadline: Instant) -> Option<String> {
    let mut key = Sha256::digest("correct horse");
    for round in 0..rounds {
        if round % 1024 == 0 && (current::is_cancelled() || Instant::now() > deadline) {
            return None;
        }
        key = Sha256::digest(key);
    }
    Some(key.iter().map(|byte| format!("{byte:02x}")).collect())
}

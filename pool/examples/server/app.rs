//! The routes, and the work behind them.

use std::fmt::Display;
use std::time::{Duration, Instant};

use axum::error_handling::HandleErrorLayer;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{BoxError, Extension, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
use shiftwork_adaptor::{Deadline, DeadlineError, Late};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{DeadlineHandle, Importance, current};
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;

type Answer = Result<String, (StatusCode, String)>;

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Params {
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

impl Default for Params {
    fn default() -> Self {
        Self { rounds: 200_000, deadline_ms: 100, importance: Importance::Medium }
    }
}

#[derive(Clone, Copy)]
struct Job {
    rounds: u64,
    deadline: Instant,
    importance: Importance,
}

/// The settings of the layers.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// How many requests run at once.
    pub(crate) running: usize,
    /// How many may be running or waiting before tower sheds the next.
    pub(crate) admitted: usize,
}

pub(crate) fn router(
    pool: DeadlineHandle,
    limits: Limits,
    prometheus: PrometheusHandle,
) -> Result<Router, DeadlineError> {
    let gate =
        DeadlineLayer::builder(Late::Triage, limits.running).build(|request: &Request| {
            let job: &Job = request.extensions().get().expect("`timed` is outside this layer");
            Deadline::by(job.deadline).importance(job.importance)
        })?;
    let or_503 = HandleErrorLayer::new(async |error: AdmissionError<_>| error.status());

    let limit = GlobalConcurrencyLimitLayer::new(limits.running);
    let shed = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |error: BoxError| unavailable(error)))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(limits.admitted));

    let metrics = async move |State(pool): State<DeadlineHandle>| {
        pool.stats().publish("stretch");
        pool.deadline_stats().publish("stretch");
        prometheus.render()
    };
    let blocking = || get(on_spawn_blocking);
    Ok(Router::new()
        .route("/stretch", get(on_pool))
        .route("/stretch-triage", blocking().layer((or_503, gate)))
        .route("/stretch-limit", blocking().layer(limit.clone()))
        .route("/stretch-shed", blocking().layer(shed.layer(limit)))
        .route("/stretch-blocking", blocking())
        .route_layer(middleware::from_fn(timed))
        .route("/metrics", get(metrics))
        .with_state(pool))
}

fn unavailable(why: impl Display) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n"))
}

/// Gives a request its deadline, answers 503 if that passes, and counts the answer.
async fn timed(Query(params): Query<Params>, mut request: Request, next: Next) -> Response {
    let Params { rounds, deadline_ms, importance } = params;
    let deadline = Instant::now() + Duration::from_millis(deadline_ms.into());
    let path = request.uri().path().to_owned();
    request.extensions_mut().insert(Job { rounds, deadline, importance });
    let response = match tokio::time::timeout_at(deadline.into(), next.run(request)).await {
        Ok(response) if Instant::now() <= deadline => response,
        _ => unavailable("the deadline has passed").into_response(),
    };
    let (importance, status) =
        (format!("{importance:?}").to_lowercase(), response.status().as_u16().to_string());
    metrics::counter!("requests_total", "path" => path, "importance" => importance, "status" => status)
        .increment(1);
    response
}

async fn on_pool(State(pool): State<DeadlineHandle>, Extension(job): Extension<Job>) -> Answer {
    // `try_`, because an async handler must not block for room.
    let handle = pool.by(job.deadline).importance(job.importance).try_spawn(move || stretch(job));
    // axum drops this future when the client goes away, and with it the handle.
    handle.map_err(unavailable)?.cancel_on_drop().await.map_err(unavailable)?
}

async fn on_spawn_blocking(Extension(job): Extension<Job>) -> Answer {
    tokio::task::spawn_blocking(move || stretch(job)).await.map_err(unavailable)?
}

/// Hashes a key over and over, as a password check does. It gives up once nobody wants the answer.
fn stretch(Job { rounds, deadline, .. }: Job) -> Answer {
    let mut key = Sha256::digest("correct horse");
    for round in 0..rounds {
        if round % 1024 == 0 && (current::is_cancelled() || Instant::now() > deadline) {
            return Err(unavailable("the deadline has passed"));
        }
        key = Sha256::digest(key);
    }
    Ok(key.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "\n")
}

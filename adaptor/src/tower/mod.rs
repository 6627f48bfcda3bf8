//! Admission control and load shedding for any [tower](https://docs.rs/tower) service: axum's,
//! tonic's or hyper's.
//!
//! A [`DeadlineLayer`] lets a limited number of requests into the service, and queues the rest by
//! deadline. What cannot be answered in time fails early with an [`AdmissionError`], which
//! [maps to 503](AdmissionError::status). It works on any runtime.
//!
//! ```
//! use axum::error_handling::HandleErrorLayer;
//! use axum::{Router, body::Body, extract::Request, http::StatusCode, routing::get};
//! use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
//! use shiftwork_adaptor::{Deadline, Importance, Late};
//! use std::time::Duration;
//! use tower::ServiceExt;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let minute = Deadline::within(Duration::from_secs(60));
//! let gate = DeadlineLayer::builder(Late::Triage, 8).build(move |request: &Request| {
//!     match request.uri().path() {
//!         "/pay" => minute.class(1).importance(Importance::High),
//!         _ => minute.cost(Duration::from_secs(3600)),
//!     }
//! })?;
//! let or_503 = HandleErrorLayer::new(async |error: AdmissionError<_>| error.status());
//! let app = Router::new()
//!     .route("/pay", get("paid"))
//!     .route("/export", get("an hour later"))
//!     .layer((or_503, gate));
//!
//! for (path, status) in [("/pay", StatusCode::OK), ("/export", StatusCode::SERVICE_UNAVAILABLE)] {
//!     let response = app.clone().oneshot(Request::get(path).body(Body::empty())?).await?;
//!     assert_eq!(response.status(), status);
//! }
//! # Ok(())
//! # }
//! ```

mod admission;
mod error;
mod layer;
mod service;

pub use error::AdmissionError;
pub use layer::{DeadlineLayer, DeadlineLayerBuilder};
pub use service::{DeadlineService, ResponseFuture};

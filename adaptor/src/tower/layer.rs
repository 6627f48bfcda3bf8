//! The layer and its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_scheduler::{DeadlineQueue, DeadlineQueueBuilder};
use tower_layer::Layer;

use super::DeadlineService;
use super::admission::{Admission, Requests, Slot};
use crate::{Deadline, DeadlineError, DeadlineStats, Importance, Late};

/// Puts a limit in flight and a deadline queue in front of a service. The [module](super) has an
/// example for axum.
///
/// Its clones and all the services that it makes share one limit and one queue, so on an axum
/// `Router` it guards all the routes together.
///
/// ```
/// use shiftwork_adaptor::tower::DeadlineLayer;
/// use shiftwork_adaptor::{Deadline, Late};
/// use std::time::Duration;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let terms = |_: &u32| Deadline::within(Duration::from_secs(60));
/// let service = ServiceBuilder::new()
///     .layer(DeadlineLayer::builder(Late::DropHopeless, 8).build(terms)?)
///     .service_fn(async |n: u32| Ok::<_, &str>(n * 7));
/// assert_eq!(service.oneshot(6).await, Ok(42));
/// # Ok(())
/// # }
/// ```
#[doc(alias("ConcurrencyLimit", "LoadShed", "load shedding", "admission control"))]
pub struct DeadlineLayer<F> {
    requests: Arc<Requests>,
    terms: Arc<F>,
}

impl DeadlineLayer<()> {
    /// The settings of a layer that lets `max_in_flight` requests in at once, and treats those that
    /// are late as `late` says. The limit is best the number that the service can work on without
    /// slowing down. [`DeadlineLayerBuilder`] has an example.
    pub fn builder(late: Late, max_in_flight: usize) -> DeadlineLayerBuilder {
        DeadlineLayerBuilder(DeadlineQueue::builder(late).max_in_flight(max_in_flight))
    }
}

impl<F> DeadlineLayer<F> {
    /// How many requests are queued, and how many were on time, late, shed and so on. One whose
    /// client went away counts as removed or abandoned. [`DeadlineLayerBuilder`] has an example.
    #[must_use]
    pub fn stats(&self) -> DeadlineStats {
        self.requests.stats()
    }

    pub(super) fn admit<Request>(&self, request: &Request) -> Admission
    where
        F: Fn(&Request) -> Deadline,
    {
        Admission::new(Arc::clone(&self.requests), (self.terms)(request))
    }
}

impl<S, F> Layer<S> for DeadlineLayer<F> {
    type Service = DeadlineService<S, F>;

    fn layer(&self, inner: S) -> Self::Service {
        DeadlineService { inner, layer: self.clone() }
    }
}

impl<F> Clone for DeadlineLayer<F> {
    fn clone(&self) -> Self {
        Self { requests: Arc::clone(&self.requests), terms: Arc::clone(&self.terms) }
    }
}

impl<F> fmt::Debug for DeadlineLayer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadlineLayer").field("requests", &self.requests).finish_non_exhaustive()
    }
}

/// The settings of a [`DeadlineLayer`].
///
/// ```
/// use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
/// use shiftwork_adaptor::{Deadline, Importance, Late, Reason};
/// use tower::{Layer, ServiceExt, service_fn};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let gate = DeadlineLayer::builder(Late::DropExpired, 4)
///     .bounded(1000)
///     .shed_at(Importance::Low, 0)
///     .build(|&importance: &Importance| Deadline::default().importance(importance))?;
/// let service = gate.layer(service_fn(async |_| Ok::<_, &str>("served")));
///
/// assert_eq!(service.clone().oneshot(Importance::High).await, Ok("served"));
/// assert_eq!(service.oneshot(Importance::Low).await, Err(AdmissionError::Refused(Reason::Shed)));
/// assert_eq!((gate.stats().on_time, gate.stats().shed), (1, 1));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlineLayerBuilder(DeadlineQueueBuilder<Arc<Slot>>);

impl DeadlineLayerBuilder {
    /// Refuses requests as [`Reason::Full`](crate::Reason::Full) while `capacity` are queued.
    /// Without this, only their deadlines limit how many are.
    pub fn bounded(self, capacity: usize) -> Self {
        Self(self.0.bounded(capacity, Duration::ZERO))
    }

    /// Refuses requests of this importance and lower while `depth` or more are queued.
    pub fn shed_at(self, importance: Importance, depth: usize) -> Self {
        Self(self.0.shed_at(importance, depth))
    }

    /// Creates the layer. `terms` is a `Fn(&Request) -> Deadline`, which gives each request its
    /// deadline, importance and class.
    ///
    /// # Errors
    ///
    /// If the limit or the capacity is zero, or a depth is above the capacity.
    pub fn build<F, Request>(self, terms: F) -> Result<DeadlineLayer<F>, DeadlineError>
    where
        F: Fn(&Request) -> Deadline,
    {
        let requests = self.0.build()?.on_discard(|slot, reason| slot.answer(Err(reason)));
        Ok(DeadlineLayer { requests: Arc::new(requests), terms: Arc::new(terms) })
    }
}

//! The service and its future.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower_service::Service;

use super::admission::Admission;
use super::{AdmissionError, DeadlineLayer};
use crate::Deadline;

/// A service behind a [`DeadlineLayer`].
///
/// It is always ready, since it must see a request to decide on it. A request that is given a place
/// waits for a clone of the inner service to be ready, and then calls that clone. So the inner
/// service is never called unless it is ready, and a queued request reserves nothing in it.
///
/// Under a dropping policy, a request that has not been passed on by its deadline fails then, even
/// if every place is stuck. One that has been is not interrupted: put a timeout inside the layer for
/// that. Its place is free again once the response is ready, which may be before its body is.
///
/// ```
/// use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
/// use shiftwork_adaptor::{Deadline, Late, Reason};
/// use std::time::Duration;
/// use tower::{Layer, ServiceExt, service_fn};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let minute = Duration::from_secs(60);
/// let terms = move |&cost: &Duration| Deadline::within(minute).cost(cost);
/// let gate = DeadlineLayer::builder(Late::DropHopeless, 8).build(terms)?;
/// let service = gate.layer(service_fn(async |_| Ok::<_, &str>("served")));
///
/// assert_eq!(service.clone().oneshot(minute / 60).await, Ok("served"));
/// assert_eq!(service.oneshot(2 * minute).await, Err(AdmissionError::Refused(Reason::TooLate)));
/// # Ok(())
/// # }
/// ```
pub struct DeadlineService<S, F> {
    pub(super) inner: S,
    pub(super) layer: DeadlineLayer<F>,
}

impl<S, F, Request> Service<Request> for DeadlineService<S, F>
where
    S: Service<Request> + Clone,
    F: Fn(&Request) -> Deadline,
{
    type Response = S::Response;
    type Error = AdmissionError<S::Error>;
    type Future = ResponseFuture<S, Request>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let admission = self.layer.admit(&request);
        ResponseFuture { call: Some((self.inner.clone(), request)), response: None, admission }
    }
}

impl<S: Clone, F> Clone for DeadlineService<S, F> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), layer: self.layer.clone() }
    }
}

impl<S: fmt::Debug, F> fmt::Debug for DeadlineService<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadlineService")
            .field("inner", &self.inner)
            .field("layer", &self.layer)
            .finish()
    }
}

pin_project! {
    /// The future of a [`DeadlineService`]. The request is queued when this is first polled.
    /// Dropping it, as a server does when its client goes away, frees its place at once.
    ///
    /// ```
    /// use shiftwork_adaptor::tower::DeadlineLayer;
    /// use shiftwork_adaptor::{Deadline, Late};
    /// use std::task::{Context, Waker};
    /// use tower::{Layer, Service, service_fn};
    ///
    /// let gate = DeadlineLayer::builder(Late::Run, 1).build(|&(): &()| Deadline::default())?;
    /// let mut service = gate.layer(service_fn(|()| std::future::pending::<Result<(), ()>>()));
    /// let mut response = Box::pin(service.call(()));
    /// assert!(response.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    /// drop(response);
    /// assert_eq!(gate.stats().abandoned, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "a request is not queued until this is polled"]
    pub struct ResponseFuture<S, Request>
    where
        S: Service<Request>,
    {
        call: Option<(S, Request)>,
        #[pin]
        response: Option<S::Future>,
        // Last, so that the next request starts only once the inner future has been dropped.
        admission: Admission,
    }
}

impl<S: Service<Request>, Request> ResponseFuture<S, Request> {
    fn poll_response(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<<Self as Future>::Output> {
        let mut this = self.project();
        if let Some((inner, _)) = this.call {
            ready!(this.admission.poll(cx.waker())).map_err(AdmissionError::Refused)?;
            if inner.poll_ready(cx).map_err(AdmissionError::Inner)?.is_pending() {
                this.admission.wake_at_expiry(cx.waker());
                return Poll::Pending;
            }
            this.admission.cancel_alarm();
            this.response.set(this.call.take().map(|(mut inner, request)| inner.call(request)));
        }
        let response = this.response.as_pin_mut().expect("a finished future is not polled again");
        response.poll(cx).map_err(AdmissionError::Inner)
    }
}

impl<S: Service<Request>, Request> Future for ResponseFuture<S, Request> {
    type Output = Result<S::Response, AdmissionError<S::Error>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = ready!(self.as_mut().poll_response(cx));
        let mut this = self.project();
        let was_called = this.call.take().is_none();
        this.response.set(None);
        this.admission.end(|receipt| _ = was_called.then(|| receipt.finish()));
        Poll::Ready(result)
    }
}

impl<S: Service<Request>, Request> fmt::Debug for ResponseFuture<S, Request> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").field("is_called", &self.response.is_some()).finish()
    }
}

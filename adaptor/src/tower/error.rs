//! Why a request got no response.

use std::error::Error;
use std::fmt;

use http::{Response, StatusCode};

use crate::Reason;

/// The error of a [`DeadlineService`](super::DeadlineService).
///
/// ```
/// use shiftwork_adaptor::Reason;
/// use shiftwork_adaptor::tower::AdmissionError;
///
/// assert_eq!(AdmissionError::<()>::Refused(Reason::Shed).status(), 503);
/// assert_eq!(AdmissionError::Inner("broken").status(), 500);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AdmissionError<E> {
    /// The inner service never saw the request, so it is safe to retry. The reason is
    /// [`TooLate`](Reason::TooLate), [`Shed`](Reason::Shed) or [`Full`](Reason::Full).
    Refused(Reason),
    /// The inner service failed, in `poll_ready` or in `call`.
    Inner(E),
}

impl<E> AdmissionError<E> {
    /// `503 Service Unavailable` for a refusal, and otherwise `500 Internal Server Error`. It is
    /// what axum's `HandleErrorLayer` needs. The type has an example.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Refused(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Inner(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// Turns a refusal into an empty 503 response, for hyper or tonic. A gRPC client reads that as
    /// `UNAVAILABLE`. hyper takes a tower service through hyper-util's `TowerToHyperService`.
    ///
    /// ```
    /// use http::{Request, Response};
    /// use shiftwork_adaptor::tower::{AdmissionError, DeadlineLayer};
    /// use shiftwork_adaptor::{Deadline, Late};
    /// use std::time::Duration;
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let doomed = Deadline::within(Duration::from_secs(1)).cost(Duration::from_secs(2));
    /// let service = ServiceBuilder::new()
    ///     .map_result(|result: Result<_, _>| result.or_else(AdmissionError::try_into_response))
    ///     .layer(DeadlineLayer::builder(Late::Triage, 8).build(move |_: &Request<()>| doomed)?)
    ///     .service_fn(async |_| Ok::<_, std::io::Error>(Response::new("page")));
    /// assert_eq!(service.oneshot(Request::new(())).await?.status(), 503);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// An error of the inner service is given back.
    pub fn try_into_response<B: Default>(self) -> Result<Response<B>, Self> {
        let Self::Refused(_) = self else { return Err(self) };
        let mut response = Response::default();
        *response.status_mut() = self.status();
        Ok(response)
    }
}

impl<E: fmt::Display> fmt::Display for AdmissionError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => write!(f, "the request was refused: {reason}"),
            Self::Inner(error) => error.fmt(f),
        }
    }
}

/// It has no `source`, so that it is an error around tower's `BoxError` too, which is not one. To
/// downcast an inner error, match on [`Inner`](Self::Inner) first.
impl<E: fmt::Debug + fmt::Display> Error for AdmissionError<E> {}

//! The executor that an adaptor wraps.

use std::sync::Arc;

use shiftwork_scheduler::internal::Settings;

use crate::Executor;

pub(crate) type Host = Arc<dyn Executor>;

/// Erases `executor`, and tells the adaptor's settings of it. The adaptor has one seat.
pub(crate) fn host(executor: impl Executor + 'static, settings: &mut Settings) -> Host {
    let host: Host = Arc::new(executor);
    settings.host = Some(Arc::downgrade(&host));
    settings.workers = Some(1);
    host
}

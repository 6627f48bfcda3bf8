//! The bridges, against the real rayon and tokio.

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::*;
use shiftwork_tests::{Gate, tests};
use tokio::runtime::Builder;

use crate::{discarded, fail};

tests! {
    fn a_panic_on_rayon_reaches_the_handle_and_aborts_nothing() {
        let rayon = from_rayon(rayon::ThreadPoolBuilder::new().build().unwrap());
        rayon.execute(|| fail("plain")).unwrap();
        assert!(matches!(rayon.spawn(|| fail("joined")).unwrap().join(), Err(JoinError::Panicked(_))));
    }

    fn a_rayon_pool_that_is_dropped_finishes_its_tasks() {
        let rayon = from_rayon(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
        let gate = Gate::holding(&rayon, 1);
        let queued = rayon.spawn(|| 1).unwrap();
        drop((rayon, gate));
        assert_eq!(queued.join(), Ok(1));
    }

    fn a_tokio_runtime_that_shuts_down_resolves_every_handle() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let bridges = [from_tokio, from_tokio_blocking].map(|bridge| bridge(runtime.handle().clone()));
        let serial = SerialExecutor::new(bridges[0].clone());
        let queued = [bridges[0].spawn(|| ()), serial.spawn(|| ()), serial.spawn(|| ())];
        drop(runtime);
        assert_eq!(queued.map(|task| discarded(task.unwrap())), [Reason::Dropped; 3]);
        for bridge in bridges {
            let timers = SchedulingAdaptor::new(bridge).unwrap();
            assert_eq!(discarded(timers.spawn(|| ()).unwrap()), Reason::Dropped);
        }
    }

    fn an_adaptor_may_be_dropped_by_the_thread_that_drives_its_runtime() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let task = SerialExecutor::new(from_tokio(runtime.handle().clone())).spawn(|| 1).unwrap();
        assert_eq!(runtime.block_on(task), Ok(1));
    }
}

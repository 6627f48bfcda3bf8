//! One test function, run on several arguments.

/// Declares a module named after the function `$test`, with a test for each list of arguments.
/// `$runner` is [`guarded`](crate::guarded), or [`alone`](crate::alone) for a process of its own.
#[macro_export]
macro_rules! cases {
    ($runner:ident $test:ident { $($(#[$attribute:meta])* $case:ident($($argument:expr),*)),* $(,)? }) => {
        mod $test {
            use super::*;

            $(
                $(#[$attribute])*
                #[test]
                fn $case() {
                    $crate::$runner(|| $test($($argument),*));
                }
            )*
        }
    };
}

/// As [`cases!`], with a test for each [`Kind`](crate::Kind) of executor.
#[macro_export]
macro_rules! every_executor {
    ($runner:ident $test:ident) => {
        $crate::cases!($runner $test {
            thread_pool($crate::Kind::ThreadPool),
            fifo_pool($crate::Kind::FifoPool),
            priority_pool($crate::Kind::PriorityPool),
            scheduled_pool($crate::Kind::ScheduledPool),
            deadline_pool($crate::Kind::DeadlinePool),
            triage_pool($crate::Kind::TriagePool),
            controlled_delay_pool($crate::Kind::ControlledDelayPool),
            controlled_delay_adaptor($crate::Kind::ControlledDelayAdaptor),
            keyed_pool($crate::Kind::KeyedPool),
            #[cfg(unix)]
            fiber_thread($crate::Kind::FiberThread),
            #[cfg(unix)]
            fiber_pool($crate::Kind::FiberPool),
            serial_executor($crate::Kind::SerialExecutor),
            scheduling_adaptor($crate::Kind::SchedulingAdaptor),
            deadline_adaptor($crate::Kind::DeadlineAdaptor),
            keyed_adaptor($crate::Kind::KeyedAdaptor),
            scheduler_over_lanes($crate::Kind::SchedulerOverLanes),
        });
    };
}

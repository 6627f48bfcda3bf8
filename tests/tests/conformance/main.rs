//! Every queue and executor through the kit, and the contracts of the blocks that they are made of.

mod broken;
mod causes;
mod contract;
mod pressure;
mod queues;
mod throttling;

use shiftwork_tests::heap::Counting;

#[global_allocator]
static HEAP: Counting = Counting::new();

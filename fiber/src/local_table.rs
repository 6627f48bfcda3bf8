//! Where a fiber keeps its fiber-local values.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use shiftwork_scheduler::internal::ignore_panic;

/// The values of one fiber. One that uses none pays for a null pointer, and for tests of it.
#[derive(Default)]
pub(crate) struct Locals(OnceCell<Box<Table>>);

impl Locals {
    /// Returns the value of `key`. It makes none while the values are being dropped.
    pub(crate) fn get_or_init<T: 'static>(&self, key: usize, init: fn() -> T) -> Option<Rc<T>> {
        let table = self.0.get_or_init(Box::default);
        table.get(key).or_else(|| {
            let value = (!table.clearing.get()).then(|| Rc::new(init()))?;
            table.values.borrow_mut().push((key, value));
            // An initialiser that used its own key has left an older value, which is the one.
            table.get(key)
        })
    }

    /// Drops the values, newest first. It never unwinds.
    #[inline(always)]
    pub(crate) fn clear(&self) {
        if let Some(table) = self.0.get() {
            table.clear();
        }
    }
}

/// A fiber has few values, so a search is quicker than a hash.
#[derive(Default)]
struct Table {
    /// Oldest first, each with its key. It is not borrowed while user code runs.
    values: RefCell<Vec<(usize, Rc<dyn Any>)>>,
    /// No value is made meanwhile, or destructors could make each other's for ever.
    clearing: Cell<bool>,
}

impl Table {
    fn get<T: 'static>(&self, key: usize) -> Option<Rc<T>> {
        let values = self.values.borrow();
        let (_, value) = values.iter().find(|(other, _)| *other == key)?;
        Rc::clone(value).downcast().ok()
    }

    #[cold]
    fn clear(&self) {
        self.clearing.set(true);
        for value in std::iter::from_fn(|| self.values.borrow_mut().pop()) {
            ignore_panic(|| drop(value));
        }
        self.clearing.set(false);
    }
}

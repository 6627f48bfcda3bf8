//! Tasks, join handles and a generic executor: any queue plus N workers.

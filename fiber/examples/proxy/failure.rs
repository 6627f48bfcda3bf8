//! What can go wrong with one connection. The proxy reports it, and carries on.

use std::net::SocketAddr;
use std::{fmt, io};

#[derive(Debug)]
pub(crate) enum Failure {
    Accept(io::Error),
    Connect(SocketAddr, io::Error),
    Relay(SocketAddr, io::Error),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accept(error) => write!(f, "cannot take a connection: {error}"),
            Self::Connect(client, error) => write!(f, "{client}: no upstream connection: {error}"),
            Self::Relay(client, error) => write!(f, "{client}: {error}"),
        }
    }
}

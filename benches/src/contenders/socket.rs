//! Echo servers that run on the calling thread.

use std::io::{Read, Write};
use std::net;
use std::rc::Rc;
use std::sync::Arc;

use shiftwork_fiber as fiber;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::runtime::{Fibers, Tokio};
use crate::startup::require;

const BUFFER: usize = 1024;
const CONNECTED: &str = "the client stays connected until it has its reply";

pub(crate) trait EchoServer {
    /// Runs `acceptors` fibers or tasks, each of which accepts a connection, echoes it until it
    /// closes, and accepts another. Then starts `session`, and returns when that ends.
    fn serve(
        listener: net::TcpListener,
        acceptors: usize,
        session: impl Future<Output = ()> + 'static,
    );
}

impl EchoServer for Fibers {
    fn serve(
        listener: net::TcpListener,
        acceptors: usize,
        session: impl Future<Output = ()> + 'static,
    ) {
        fn accept_and_echo(listener: &fiber::net::TcpListener) {
            let mut buffer = [0; BUFFER];
            // The end of the loop cancels the fiber, which fails its wait.
            while let Ok((mut stream, _)) = listener.accept() {
                stream.set_nodelay(true).expect(CONNECTED);
                while let Ok(length @ 1..) = stream.read(&mut buffer) {
                    stream.write_all(&buffer[..length]).expect(CONNECTED);
                }
            }
        }
        let listener = Rc::new(require("a listener", fiber::net::TcpListener::from_std(listener)));
        Self::run(move || {
            let start = |listener: Rc<_>| Self::spawn(move || accept_and_echo(&listener));
            let _acceptors: Vec<_> = std::iter::repeat_n(listener, acceptors).map(start).collect();
            fiber::block_on(session).expect("nothing cancels the main fiber");
        });
    }
}

impl EchoServer for Tokio {
    fn serve(
        listener: net::TcpListener,
        acceptors: usize,
        session: impl Future<Output = ()> + 'static,
    ) {
        async fn accept_and_echo(listener: Arc<tokio::net::TcpListener>) {
            let mut buffer = [0; BUFFER];
            while let Ok((mut stream, _)) = listener.accept().await {
                stream.set_nodelay(true).expect(CONNECTED);
                while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                    stream.write_all(&buffer[..length]).await.expect(CONNECTED);
                }
            }
        }
        let mut builder = tokio::runtime::Builder::new_current_thread();
        require("tokio", builder.enable_io().build()).block_on(async {
            let registered = (listener.set_nonblocking(true))
                .and_then(|()| tokio::net::TcpListener::from_std(listener));
            let listener = Arc::new(require("a listener", registered));
            for _ in 0..acceptors {
                tokio::spawn(accept_and_echo(Arc::clone(&listener)));
            }
            session.await;
        });
    }
}

//! A server on a private socket, and a way to it that can be cut.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tempfile::TempDir;

use crate::wait_until;

pub(crate) struct Server {
    pub(crate) folder: TempDir,
    command: Command,
    process: Option<Child>,
}

impl Server {
    /// Starts a server that keeps nothing on disk.
    pub(crate) fn start(settings: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let program = std::env::var("REDIS_SERVER").unwrap_or("redis-server".into());
        let mut command = Command::new(program);
        command.args(["--port", "0", "--bind", "127.0.0.1", "--save", "", "--unixsocket"]);
        command.arg(folder.path().join("server")).args(settings);
        command.current_dir(folder.path()).stdout(Stdio::null());
        let mut server = Self { folder, command, process: None };
        server.restart();
        server
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.folder.path().join("server")
    }

    pub(crate) fn url(&self) -> String {
        url_of(&self.socket())
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub(crate) fn restart(&mut self) {
        self.kill();
        self.process = Some(self.command.spawn().expect("redis-server is installed"));
        wait_until(|| UnixStream::connect(self.socket()).is_ok());
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        redis::cmd("KEYS").arg("*").query(&mut redis::Client::open(self.url()).unwrap()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn url_of(socket: &Path) -> String {
    format!("unix://{}", socket.display())
}

/// Passes bytes to a server and back. While it is cut, they vanish and nobody is told.
pub(crate) struct Cable {
    pub(crate) url: String,
    is_cut: Arc<AtomicBool>,
}

impl Cable {
    pub(crate) fn to(server: &Server, name: &str) -> Self {
        let (near, far) = (server.folder.path().join(name), server.socket());
        let listener = UnixListener::bind(&near).unwrap();
        let cable = Self { url: url_of(&near), is_cut: Arc::default() };
        let is_cut = cable.is_cut.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = UnixStream::connect(&far) else { continue };
                pass(client.try_clone().unwrap(), server.try_clone().unwrap(), is_cut.clone());
                pass(server, client, is_cut.clone());
            }
        });
        cable
    }

    pub(crate) fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Ordering::SeqCst);
    }
}

fn pass(mut from: UnixStream, mut to: UnixStream, is_cut: Arc<AtomicBool>) {
    thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = from.read(&mut bytes)
            && (is_cut.load(Ordering::SeqCst) || to.write_all(&bytes[..count]).is_ok())
        {}
        let _ = to.shutdown(Shutdown::Both);
    });
}

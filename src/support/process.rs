//! Runs another program in a process group of its own, times the whole group, and leaves none of it behind.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::support::clock::Seconds;
use crate::support::error::{Error, Result};
use crate::support::sync::lock;

/// A program that has ended.
pub struct Exited {
    /// The CPU time of all its processes, and the wall time of the first.
    pub seconds: Seconds,
    /// What went wrong, as in "exited with status 3".
    pub failure: Option<String>,
    /// The end of its stderr or, if that is empty, of its stdout.
    pub output: String,
}

/// Finds the executable `name`: on the `PATH` or, if the name has a slash, from `folder`.
pub fn find(name: &str, folder: &Path) -> Option<PathBuf> {
    let places: Vec<_> = if name.contains('/') {
        vec![folder.into()]
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).collect()
    };
    let is_executable =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    std::path::absolute(places.iter().map(|place| place.join(name)).find(is_executable)?).ok()
}

/// Runs `command` until it ends or `is_stopped`, and then kills what is left of its group.
pub fn run(command: &mut Command, is_stopped: impl Fn() -> bool) -> Result<Exited> {
    // Orphans then become this process's children, so that their time can be collected too.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let running = Running::start(command.stdin(Stdio::null()))?;
    while !running.has_ended() && !is_stopped() {
        let pause = running.start.elapsed() / 50;
        std::thread::sleep(pause.clamp(Duration::from_micros(200), Duration::from_millis(10)));
    }
    Ok(running.end(is_stopped))
}

/// A program in a process group of its own, which does not outlive this process.
pub struct Running {
    start: Instant,
    group: Pid,
    watchdog: io::Result<Child>,
    tails: [LastBytes; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let start = Instant::now();
        let spawned = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|cause| Error::io("start", Path::new(command.get_program()), cause))?;
        let group = Pid::from_child(&child);
        let watchdog = watchdog(group);
        let tails = [LastBytes::follow(child.stderr.take()), LastBytes::follow(child.stdout.take())];
        Ok(Self { start, group, watchdog, tails })
    }

    pub fn has_ended(&self) -> bool {
        // The leader is not reaped yet, which keeps its number from being given to another group.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.group), peek), Ok(None))
    }

    /// Kills what is left of its group.
    pub fn end(self, is_stopped: impl Fn() -> bool) -> Exited {
        let Self { start, group, watchdog, tails } = self;
        let wall = start.elapsed().as_secs_f64();
        let _ = kill_process_group(group, Signal::KILL);
        let _ = watchdog.and_then(|mut watchdog| watchdog.wait());
        let (status, cpu) = reap(group);
        // A scheduler that ends a job signals each process in turn, and this one's turn may be yet to come.
        if [Signal::TERM, Signal::INT, Signal::HUP].iter().any(|signal| status.signal() == Some(signal.as_raw())) {
            (0..30).take_while(|_| !is_stopped()).for_each(|_| std::thread::sleep(Duration::from_millis(10)));
        }
        let failure = match (status.code(), status.signal()) {
            (Some(0), _) => None,
            (Some(code), _) => Some(format!("exited with status {code}")),
            (None, signal) => Some(format!("was killed by signal {}", signal.unwrap_or_default())),
        };
        let output = tails.into_iter().map(LastBytes::finish).find(|text| !text.is_empty()).unwrap_or_default();
        Exited { seconds: Seconds { cpu, wall }, failure, output }
    }
}

/// A member of `group` that kills it when its pipe closes, as it does however this process dies.
fn watchdog(group: Pid) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read line; kill -s KILL 0"]).process_group(group.as_raw_pid());
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Waits for every child in `group`. Gives the leader's status, and their CPU seconds with their descendants'.
#[allow(unsafe_code)]
fn reap(group: Pid) -> (std::process::ExitStatus, f64) {
    let (mut leader, mut cpu) = (0, 0.0);
    loop {
        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, and `wait4` writes only through the two valid pointers.
        let (reaped, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(-group.as_raw_pid(), &mut status, 0, &mut usage), usage)
        };
        if reaped == group.as_raw_pid() {
            leader = status;
        } else if reaped < 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return (ExitStatusExt::from_raw(leader), cpu);
        }
        cpu += [usage.ru_utime, usage.ru_stime]
            .map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6)
            .iter()
            .sum::<f64>();
    }
}

/// The last bytes of a stream, which a thread drains so that its writer never blocks.
struct LastBytes {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    closed: mpsc::Receiver<()>,
}

impl LastBytes {
    const BYTES: usize = 8192;

    fn follow(stream: Option<impl Read + Send + 'static>) -> Self {
        let (open, closed) = mpsc::channel();
        let tail = Self { bytes: Arc::default(), closed };
        let (bytes, mut stream) = (tail.bytes.clone(), stream.expect("the stream is piped"));
        std::thread::spawn(move || {
            let mut buffer = [0; Self::BYTES];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                let mut bytes = lock(&bytes);
                let excess = (bytes.len() + count).saturating_sub(Self::BYTES);
                bytes.drain(..excess);
                bytes.extend(&buffer[..count]);
            }
            drop(open);
        });
        tail
    }

    fn finish(self) -> String {
        // A daemon that left the group may hold the stream open for ever. Several short waits outlast a stall of
        // the machine, which would use up a single long one before the reader had its turn.
        let nap = || self.closed.recv_timeout(Duration::from_millis(10));
        let _ = (0..20).find(|_| nap() != Err(mpsc::RecvTimeoutError::Timeout));
        let mut bytes = lock(&self.bytes);
        String::from_utf8_lossy(bytes.make_contiguous()).trim().into()
    }
}

//! Timers. Rankings use a thread's CPU time, which other work on the machine disturbs least.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rustix::time::{ClockId, clock_gettime};

/// Set in a process that runs one chain at a time, where a model's work on other threads is that chain's too.
pub static TIMES_ALL_THREADS: AtomicBool = AtomicBool::new(false);
static WORKER_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// CPU and wall seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Seconds {
    /// Time on a CPU.
    pub cpu: f64,
    /// Time on the wall clock.
    pub wall: f64,
}

impl std::ops::AddAssign for Seconds {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.wall += other.wall;
    }
}

/// Times consecutive phases on the thread that made it. A reading costs about a microsecond.
#[derive(Debug)]
pub struct Stopwatch {
    cpu: f64,
    wall: Instant,
}

impl Stopwatch {
    /// Starts the first phase.
    pub fn start() -> Self {
        let clock = if TIMES_ALL_THREADS.load(Relaxed) { ClockId::ProcessCPUTime } else { ClockId::ThreadCPUTime };
        Self { cpu: read(clock), wall: Instant::now() }
    }

    /// Ends a phase and starts the next.
    pub fn lap(&mut self) -> Seconds {
        let before = std::mem::replace(self, Self::start());
        Seconds { cpu: self.cpu - before.cpu, wall: (self.wall - before.wall).as_secs_f64() }
    }
}

/// The CPU seconds that all threads of this process have taken, with those that its workers have spent for it.
pub fn process_seconds() -> f64 {
    read(ClockId::ProcessCPUTime) + WORKER_NANOSECONDS.load(Relaxed) as f64 * 1e-9
}

/// Adds a worker's CPU `seconds` to this process's.
pub fn add_worker_seconds(seconds: f64) {
    WORKER_NANOSECONDS.fetch_add((seconds * 1e9) as u64, Relaxed);
}

fn read(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

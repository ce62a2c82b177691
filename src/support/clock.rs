//! Timers. Rankings use a thread's CPU time, which other work on the machine disturbs least.

use std::time::Instant;

use rustix::time::{ClockId, clock_gettime};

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
        Self { cpu: read(ClockId::ThreadCPUTime), wall: Instant::now() }
    }

    /// Ends a phase and starts the next.
    pub fn lap(&mut self) -> Seconds {
        let before = std::mem::replace(self, Self::start());
        Seconds { cpu: self.cpu - before.cpu, wall: (self.wall - before.wall).as_secs_f64() }
    }
}

/// The CPU seconds that all threads of this process have taken.
pub fn process_seconds() -> f64 {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

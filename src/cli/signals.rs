//! Signals and panics, which belong to the whole process and so to the command line.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::run::WORKER;

/// Turns Ctrl-C, SIGTERM and SIGHUP into an `interrupt`, and keeps workers' panics off the terminal.
pub fn catch(interrupt: &Arc<AtomicBool>) {
    let interrupt = interrupt.clone();
    // `nohup` asks for a hang-up to be ignored, and the handler below would undo that.
    let ignores_hangup = set_hangup(libc::SIG_IGN) == libc::SIG_IGN;
    // This fails only if the program that embeds the command line has a handler of its own.
    let _ = ctrlc::set_handler(move || interrupt.store(true, SeqCst));
    if ignores_hangup {
        set_hangup(libc::SIG_IGN);
    }
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // A worker's panic is reported as its run's failure.
        let is_worker = std::thread::current().name().is_some_and(|name| name.starts_with(WORKER));
        if !is_worker || std::env::var_os("MCMCBENCH_BACKTRACE").is_some() {
            default_hook(panic);
        }
    }));
}

/// Sets what a hang-up does, and gives what it did before.
#[allow(unsafe_code)]
fn set_hangup(action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the only action that is ever given is to ignore the signal, which runs no code.
    unsafe { libc::signal(libc::SIGHUP, action) }
}

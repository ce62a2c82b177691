//! Outlives a crash in a model's compiled code.
//!
//! After a segmentation fault or an abort nothing in the process can be trusted, so it replaces itself with the same
//! command. That one finds the finished runs saved, and learns from its environment which code not to call.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::env;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
const HAD_BEGUN: &CStr = c"MCMCBENCH_RESUMED=1";

static RESTART: OnceLock<Restart> = OnceLock::new();
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static IS_RESTARTING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The setting of the environment that names the code which this thread is in.
    static SUSPECT: Cell<*const c_char> = const { Cell::new(null()) };
}

/// Code that may crash.
#[derive(Debug, Clone)]
pub struct Suspect(CString);

impl Suspect {
    /// The code with this identity, which must be the same after a restart.
    pub fn new(identity: &str) -> Self {
        let setting = format!("MCMCBENCH_CRASHED_{}=1", &blake3::hash(identity.as_bytes()).to_hex()[..16]);
        Self(CString::new(setting).expect("a hash has no zero byte"))
    }

    /// Whether it crashed an earlier life of this command.
    pub fn has_crashed(&self) -> bool {
        is_set(&self.0)
    }

    /// Does `work`, and takes the blame for a crash in it.
    #[inline]
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(*const c_char);
        impl Drop for Restore {
            fn drop(&mut self) {
                SUSPECT.set(self.0);
            }
        }
        let _restore = Restore(SUSPECT.replace(self.0.as_ptr()));
        work()
    }
}

/// Says that the command's work has begun, and that a restart must not undo it.
pub fn mark_begun() {
    HAS_BEGUN.store(true, SeqCst);
}

/// Whether an earlier life of this command had begun its work.
pub fn is_resumed() -> bool {
    is_set(HAD_BEGUN)
}

fn is_set(setting: &CStr) -> bool {
    setting.to_string_lossy().split('=').next().and_then(env::var_os).is_some()
}

/// The arguments of `execve`, made in advance, as a signal handler may not allocate.
struct Restart {
    program: CString,
    arguments: Vec<AtomicPtr<c_char>>,
    /// It ends in three nulls, of which the handler fills up to two.
    environment: Vec<AtomicPtr<c_char>>,
    /// What each of the signals did before.
    previous: [libc::sigaction; SIGNALS.len()],
}

/// From now on, a crash of a [`Suspect`] starts the command again. Any other crash ends it as before.
pub fn restart_on_crash() {
    let text = |text: OsString| CString::new(text.into_vec()).expect("the system gave it as a C string");
    let list = |texts: Vec<OsString>, nulls| {
        let pointers = texts.into_iter().map(|own| text(own).into_raw());
        pointers.chain(std::iter::repeat_n(null_mut(), nulls)).map(AtomicPtr::new).collect()
    };
    let (Ok(program), None) = (env::current_exe(), RESTART.get()) else { return };
    let settings = env::vars_os().map(|(name, value)| OsString::from_iter([name, "=".into(), value]));
    // SAFETY: `sigaction` is plain numbers, and the handler makes only calls that are safe in one.
    let previous = SIGNALS.map(|signal| unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as libc::sighandler_t;
        // The stack may have overflowed, and a signal that was blocked would stay so after the restart.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        libc::sigaction(signal, &action, &mut previous);
        previous
    });
    let (arguments, environment) = (list(env::args_os().collect(), 1), list(settings.collect(), 3));
    let _ = RESTART.set(Restart { program: text(program.into()), arguments, environment, previous });
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let (Some(restart), suspect) = (RESTART.get(), SUSPECT.get()) else { return };
    // SAFETY: these calls are safe in a handler. Both lists end in a null, and an `AtomicPtr` is laid out as a pointer.
    unsafe {
        // Chains of one model tend to crash together, and the first speaks for all.
        while IS_RESTARTING.swap(true, SeqCst) {
            libc::pause();
        }
        if let ([.., first, second, _], false) = (&restart.environment[..], suspect.is_null()) {
            first.store(suspect.cast_mut(), SeqCst);
            second.store(if HAS_BEGUN.load(SeqCst) { HAD_BEGUN.as_ptr().cast_mut() } else { null_mut() }, SeqCst);
            let Restart { program, arguments, environment, .. } = restart;
            libc::execve(program.as_ptr(), arguments.as_ptr().cast(), environment.as_ptr().cast());
        }
        for (&signal, previous) in SIGNALS.iter().zip(&restart.previous) {
            libc::sigaction(signal, previous, null_mut());
        }
        // A fault happens again by itself, but a signal that was sent does not.
        if (*info).si_code <= 0 {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

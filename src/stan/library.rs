//! A safe face on a shared library with the C functions of BridgeStan 2.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;

use crate::support::crash::Suspect;
use crate::support::error::{Error, Result};

/// Earlier releases make no autodiff tape for a new thread, and crash in some of Stan's solvers.
const OLDEST: [c_int; 2] = [2, 7];

type Handle = *mut c_void;
type Message = *mut *mut c_char;

/// Declares the functions, and looks each up as `bs_NAME`.
macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            suspect: Suspect,
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &Library, suspect: &Suspect) -> Result<Self> {
                let missing = |name| Error::new(format!("it has no `{name}`")).fix("build it with BridgeStan 2");
                Ok(Self {suspect: suspect.clone(), $($name: {
                    let name = concat!("bs_", stringify!($name));
                    // SAFETY: the types are those of BridgeStan's header, and the library is never unloaded.
                    *unsafe { library.get(name) }.map_err(|_| missing(name))?
                },)*})
            }
        }
    };
}

functions! {
    model_construct(*const c_char, c_uint, Message) -> Handle;
    model_destruct(Handle);
    free_error_msg(*mut c_char);
    model_info(Handle) -> *const c_char;
    param_unc_names(Handle) -> *const c_char;
    param_unc_num(Handle) -> c_int;
    param_names(Handle, bool, bool) -> *const c_char;
    param_num(Handle, bool, bool) -> c_int;
    rng_construct(c_uint, Message) -> Handle;
    rng_destruct(Handle);
    param_constrain(Handle, bool, bool, *const f64, *mut f64, Handle, Message) -> c_int;
    param_unconstrain(Handle, *const f64, *mut f64, Message) -> c_int;
    log_density(Handle, bool, bool, *const f64, *mut f64, Message) -> c_int;
    log_density_gradient(Handle, bool, bool, *const f64, *mut f64, *mut f64, Message) -> c_int;
}

/// The last of a program's blocks whose values are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Through {
    Parameters,
    TransformedParameters,
    GeneratedQuantities,
}

impl Through {
    fn flags(self) -> (bool, bool) {
        (self != Self::Parameters, self == Self::GeneratedQuantities)
    }
}

/// A Stan program with its data. A method's `Err` is Stan's own message.
pub struct Instance {
    functions: Functions,
    model: Handle,
    dimension: usize,
    /// What the library says of itself.
    info: String,
    /// Whether the density alone is asked for without its constants, which is the only way that stanli has.
    drops_constants: bool,
}

// SAFETY: the model is never changed, and a library without a tape for each thread is refused.
unsafe impl Send for Instance {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance {}

/// Stan's generator, for generated quantities.
pub struct Generator<'a>(&'a Instance, Handle);

extern "C" fn discard(_: *const c_char, _: usize) {}

/// Opens the library at the absolute `path`, for good: its thread-local tapes forbid unloading it.
pub fn open(path: &Path) -> Result<ManuallyDrop<Library>> {
    // SAFETY: the study names this code to be run.
    let library = unsafe { Library::new(path) };
    library
        .map(ManuallyDrop::new)
        .map_err(|error| Error::io("load", path, std::error::Error::source(&error).unwrap_or(&error)))
}

/// Refuses a library that lacks BridgeStan's functions, or says that it is of too old a release.
pub fn check(path: &Path, suspect: &Suspect) -> Result<()> {
    let library = suspect.during(|| open(path))?;
    // SAFETY: BridgeStan's header declares these as constant ints.
    let number = |name| unsafe { library.get::<*const c_int>(name).ok().map(|number| **number) };
    match ["bs_major_version", "bs_minor_version"].map(number) {
        [Some(major), Some(minor)] if [major, minor] < OLDEST => {
            let problem = format!("it was built with BridgeStan {major}.{minor}, which can crash in threads");
            Err(Error::new(problem).fix(format!("build it with {}.{} or later", OLDEST[0], OLDEST[1])))
        }
        _ => Functions::find(&library, suspect).map(drop),
    }
    .map_err(|error| error.in_file(path))
}

impl Instance {
    /// Gives the library at the absolute `path` its `data` in Stan's JSON. If those are refused, the error is its message.
    pub fn load(path: &Path, data: &str, seed: u32, suspect: &Suspect) -> Result<Self> {
        let library = open(path)?;
        let functions = Functions::find(&library, suspect).map_err(|error| error.in_file(path))?;
        type SetPrinter = unsafe extern "C" fn(extern "C" fn(*const c_char, usize), Message) -> c_int;
        // SAFETY: the type is that of the header. Without this, `print` would write among the results.
        let _ = unsafe { library.get::<SetPrinter>("bs_set_print_callback").map(|set| set(discard, &mut null_mut())) };

        let (data, mut model) = (CString::new(data).map_err(|_| Error::new("the data hold a zero byte"))?, null_mut());
        let constructed = functions.call(|message| {
            // SAFETY: `data` ends in a zero byte.
            model = unsafe { (functions.model_construct)(data.as_ptr(), seed, message) };
            model.is_null().into()
        });
        constructed.map_err(Error::new)?;
        // SAFETY: the model is live, and owns the text.
        let (dimension, info) = unsafe { ((functions.param_unc_num)(model), text((functions.model_info)(model))) };
        Ok(Self { functions, model, dimension: dimension as usize, drops_constants: info.starts_with("stanli"), info })
    }

    /// Refuses a library whose threads would share one tape.
    pub fn require_threads(&self) -> Result<()> {
        if !self.info.contains("STAN_THREADS=true") {
            return Err(Error::new("it cannot run in threads").fix("build it with STAN_THREADS=true"));
        }
        Ok(())
    }

    /// The names of the unconstrained coordinates, separated by commas.
    pub fn free_names(&self) -> String {
        // SAFETY: the model is live, and owns the text.
        unsafe { text((self.functions.param_unc_names)(self.model)) }
    }

    /// The names of the values, separated by commas.
    pub fn names(&self, through: Through) -> String {
        let (transformed, generated) = through.flags();
        // SAFETY: the model is live, and owns the text.
        unsafe { text((self.functions.param_names)(self.model, transformed, generated)) }
    }

    /// The number of values.
    pub fn count(&self, through: Through) -> usize {
        let (transformed, generated) = through.flags();
        // SAFETY: the model is live.
        unsafe { (self.functions.param_num)(self.model, transformed, generated) as usize }
    }

    pub fn generator(&self, seed: u32) -> Generator<'_> {
        // SAFETY: the call has no precondition.
        let handle = unsafe { (self.functions.rng_construct)(seed, &mut null_mut()) };
        assert!(!handle.is_null(), "Stan could not make a random number generator");
        Generator(self, handle)
    }

    pub fn unconstrain(&self, values: &[f64], position: &mut [f64]) -> Result<(), String> {
        assert!(values.len() == self.count(Through::Parameters) && position.len() == self.dimension);
        // SAFETY: the lengths are checked.
        self.functions.call(|message| unsafe {
            (self.functions.param_unconstrain)(self.model, values.as_ptr(), position.as_mut_ptr(), message)
        })
    }

    /// The log density: with its constants where that saves the tape.
    pub fn log_density(&self, position: &[f64]) -> Result<f64, String> {
        assert_eq!(position.len(), self.dimension);
        let mut value = 0.0;
        // SAFETY: the length is checked.
        self.functions.call(|message| unsafe {
            (self.functions.log_density)(self.model, self.drops_constants, true, position.as_ptr(), &mut value, message)
        })?;
        Ok(value)
    }

    /// The log density without its constants.
    pub fn gradient(&self, position: &[f64], gradient: &mut [f64]) -> Result<f64, String> {
        assert!(position.len() == self.dimension && gradient.len() == self.dimension);
        let (mut value, position, gradient) = (0.0, position.as_ptr(), gradient.as_mut_ptr());
        // SAFETY: the lengths are checked.
        self.functions.call(|message| unsafe {
            (self.functions.log_density_gradient)(self.model, true, true, position, &mut value, gradient, message)
        })?;
        Ok(value)
    }
}

impl Generator<'_> {
    /// Overwrites the first of `values` with those of the blocks `through` one.
    pub fn constrain(&mut self, through: Through, position: &[f64], values: &mut [f64]) -> Result<(), String> {
        let (Instance { functions, model, dimension, .. }, (transformed, generated)) = (self.0, through.flags());
        assert!(position.len() == *dimension && values.len() >= self.0.count(through));
        let (position, values) = (position.as_ptr(), values.as_mut_ptr());
        // SAFETY: the lengths are checked, and the generator is this thread's alone.
        functions.call(|message| unsafe {
            (functions.param_constrain)(*model, transformed, generated, position, values, self.1, message)
        })
    }
}

impl Functions {
    /// Makes a call whose status is 0 unless it leaves a message.
    fn call(&self, function: impl FnOnce(Message) -> c_int) -> Result<(), String> {
        let mut message = null_mut();
        if self.suspect.during(|| function(&mut message)) == 0 {
            return Ok(());
        }
        // SAFETY: the library made the message, and it is freed once, after it is copied.
        unsafe {
            let copy = text(message);
            (self.free_error_msg)(message);
            Err(copy)
        }
    }
}

/// # Safety
/// `pointer` is null, or leads to text that ends in a zero byte.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: by the caller's promise.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().trim().into() }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the model is live, and nothing borrows it any more.
        self.functions.suspect.during(|| unsafe { (self.functions.model_destruct)(self.model) });
    }
}

impl Drop for Generator<'_> {
    fn drop(&mut self) {
        // SAFETY: the generator is live, and this is its only owner.
        unsafe { (self.0.functions.rng_destruct)(self.1) }
    }
}

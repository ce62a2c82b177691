//! stanli: Stan's compiler and maths in one shared library, which runs a program with no C++ compiler.
#![allow(unsafe_code)]

use std::env::var_os;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};

use super::library::{open, text};
use crate::model::Context;
use crate::support::crash::Suspect;
use crate::support::error::{Error, Result};

/// The releases that are tested. Its own C functions have changed from one release to another.
const TESTED: &str = "0.24.";
const TESTED_INTERFACE: c_int = 2;
pub const INSTALL: &str = "pip install stanli==0.24.0";

/// An installed stanli of a tested release.
#[derive(Debug, Clone)]
pub struct Stanli {
    /// The absolute path of its library.
    pub path: PathBuf,
    /// Its release or, for a library outside its package, the start of its hash.
    pub version: String,
    pub hash: blake3::Hash,
}

impl Stanli {
    /// The one that `$STANLI` names, or else Python's, if there is one. Where nothing may be run, the place where
    /// it was `last_seen` stands for Python's answer.
    pub fn find(last_seen: Option<&Path>, context: &mut Context) -> Result<Option<Self>> {
        let look = |context: &mut Context| {
            let named = var_os("STANLI").filter(|named| !named.is_empty()).map(PathBuf::from);
            let usual = || if context.may_execute() { ask_python() } else { last_seen.map(Into::into) };
            Ok(named.or_else(usual).map(|path| Self::at(&path)).transpose())
        };
        let key = format!("stanli {last_seen:?}");
        (*context.shared(key, look)?).clone()
    }

    fn at(path: &Path) -> Result<Self> {
        let unreadable =
            |cause| Error::io("read", path, cause).fix("set STANLI to the path of libstanli.so, or unset it");
        let path = path.canonicalize().map_err(unreadable)?;
        let hash = fs::File::open(&path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
        let hash = hash.map_err(unreadable)?;
        match release(&path) {
            Some(version) if !version.starts_with(TESTED) => Err(untested(&format!("stanli {version}"))),
            Some(version) => Ok(Self { path, version, hash }),
            None => Ok(Self { path, version: format!("build {}", &hash.to_hex()[..8]), hash }),
        }
    }

    /// Refuses a library whose functions are not the ones that are called here.
    pub fn check(&self) -> Result<()> {
        let library = open(&self.path)?;
        // SAFETY: every release has this type for it, so that it can be asked first.
        let interface =
            unsafe { library.get::<unsafe extern "C" fn() -> c_int>("stanli_abi_version").map(|ask| ask()) };
        match interface {
            Ok(TESTED_INTERFACE) => Ok(()),
            Ok(number) => Err(untested(&format!("the stanli at {}, with interface {number},", self.path.display()))),
            Err(_) => Err(Error::new(format!("{} is not stanli's library", self.path.display()))
                .fix("set STANLI to the path of libstanli.so, or unset it")),
        }
    }

    /// Translates the `code` of the program in `file`. Gives the member of the data in which stanli takes a program.
    pub fn translate(&self, code: &str, file: &Path, suspect: &Suspect) -> Result<String> {
        let c_text = |bytes: &[u8]| CString::new(bytes).map_err(|_| Error::new("the program holds a zero byte"));
        let folder = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
        let (code, folder) = (c_text(code.as_bytes())?, c_text(folder.as_os_str().as_encoded_bytes())?);
        let (path, suspect) = (self.path.clone(), suspect.clone());
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        on_compilers_thread(move || suspect.during(|| translate(&path, &code, &folder, &name)))
    }
}

fn untested(what: &str) -> Error {
    Error::new(format!("{what} is not tested with this mcmcbench, which needs {TESTED}x"))
        .fix(format!("run `{INSTALL}`"))
}

/// The library in the package that Python would import. The package itself is not run.
fn ask_python() -> Option<PathBuf> {
    const SCRIPT: &str = "import sys; sys.path = [place for place in sys.path if place]; import importlib.util; \
                          print(importlib.util.find_spec('stanli').submodule_search_locations[0])";
    let ask = |python| {
        let answer = Command::new(python).args(["-c", SCRIPT]).stdin(Stdio::null()).output().ok()?;
        let package = String::from_utf8(answer.stdout).ok()?;
        let library = Path::new(package.lines().last()?).join("_bin").join(libloading::library_filename("stanli"));
        library.is_file().then_some(library)
    };
    crate::support::embedding::pythons().find_map(ask)
}

/// The release that the package around the `library` states.
fn release(library: &Path) -> Option<String> {
    let source = fs::read_to_string(library.parent()?.with_file_name("__init__.py")).ok()?;
    let value = source.lines().find_map(|line| line.strip_prefix("__version__ ="))?;
    Some(value.split(['"', '\'']).nth(1)?.into())
}

/// The compiler's OCaml runtime belongs to the thread that first calls it, so one thread makes every call.
fn on_compilers_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    type Task = Box<dyn FnOnce() + Send>;
    static TASKS: LazyLock<mpsc::Sender<Task>> = LazyLock::new(|| {
        let (sender, tasks) = mpsc::channel::<Task>();
        let thread = std::thread::Builder::new().name("stanc".into()).stack_size(64 << 20);
        thread.spawn(|| tasks.into_iter().for_each(|task| task())).expect("a thread can be started");
        sender
    });
    let (sender, answer) = mpsc::channel();
    let _ = TASKS.send(Box::new(move || drop(sender.send(work()))));
    answer.recv().expect("the compiler's thread never ends")
}

fn translate(path: &Path, code: &CStr, folder: &CStr, name: &str) -> Result<String> {
    type Translate =
        unsafe extern "C" fn(*const c_char, *const *const c_char, usize, c_int, *mut c_char, usize) -> *mut c_char;
    let (library, mut message) = (open(path)?, [0 as c_char; 8192]);
    let missing = |_| untested(&format!("the stanli at {}", path.display()));
    // SAFETY: the types are those of the interface that `check` found. The message keeps its last zero byte, and the
    // result is freed once, after it is copied.
    let (build, mir) = unsafe {
        let translate = library.get::<Translate>("stanli_stan_to_mir_with_opts").map_err(missing)?;
        let free = library.get::<unsafe extern "C" fn(*mut c_char)>("stanli_string_free").map_err(missing)?;
        let build = library.get::<unsafe extern "C" fn() -> *const c_char>("stanli_build_id").map_err(missing)?;
        let result = translate(code.as_ptr(), &folder.as_ptr(), 1, 0, message.as_mut_ptr(), message.len() - 1);
        if result.is_null() {
            let said = text(message.as_ptr()).replace("in 'string'", &format!("in '{name}'"));
            return Err(Error::new(format!("Stan's compiler refused it:\n{said}")));
        }
        let mir = CStr::from_ptr(result).to_string_lossy().into_owned();
        free(result);
        (text(build()), mir)
    };
    let name = name.trim_end_matches(".stan");
    Ok(format!("\"__stanli\":{}", serde_json::json!({ "build_id": build, "mir": mir, "name": name })))
}

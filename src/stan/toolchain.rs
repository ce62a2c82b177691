//! Compiles Stan programs with an installed CmdStan, once each, into a cache.

use std::env::{home_dir, var_os};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::find;
use super::program::StanProgram;
use crate::model::Context;
use crate::support::error::{Error, Result};
use crate::support::files::{Scratch, remove_leftovers};
use crate::support::process;

const BRIDGE: &str = include_str!("bridge.cpp");
const MAKEFILE: &str = include_str!("build.mk");
const SUNDIALS: &str = include_str!("sundials.mk");
/// Parts of the names of Stan's functions that call SUNDIALS.
const SOLVERS: [&str; 7] = ["ode_bdf", "ode_adams", "ode_adjoint", "dae(", "dae_tol(", "solve_newton", "solver_newton"];
/// The bridge calls `unconstrain_array`, which earlier releases lack.
const OLDEST: [u32; 2] = [2, 32];

/// The seed of `transformed data`. All chains of all samplers share it, or their posteriors would differ.
pub const DATA_SEED: u32 = 1;

/// What a program is compiled into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Product {
    /// Whether it is a shared library with BridgeStan's functions, and not CmdStan's executable.
    pub is_library: bool,
    /// Whether stanc rewrites the program for speed. An executable then also gets faster C++ flags.
    pub is_optimized: bool,
}

impl Product {
    fn make_arguments(self) -> &'static [&'static str] {
        #[cfg(target_arch = "x86_64")]
        let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let has_avx2 = false;
        match (self.is_library, self.is_optimized, has_avx2) {
            (true, ..) => &["mcmcbench-library", "STAN_THREADS=true"],
            (_, false, _) => &["mcmcbench-sampler"],
            (_, true, false) => &["mcmcbench-optimized-sampler"],
            (_, true, true) => &["mcmcbench-optimized-sampler", "MCMCBENCH_CPU=-mavx2 -mfma"],
        }
    }
}

/// An installed CmdStan, and the compiler that goes with it.
#[derive(Debug, Clone)]
pub struct Toolchain {
    root: PathBuf,
    /// What `make` gets in its environment.
    variables: Vec<(&'static str, OsString)>,
    /// A hash of all but the program that decides what is built.
    recipe: blake3::Hash,
    version: Option<([u32; 2], String)>,
}

/// The folder of compiled programs.
fn cache() -> PathBuf {
    let named = |variable| var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = || named("XDG_CACHE_HOME").unwrap_or_else(|| home_dir().unwrap_or_default().join(".cache"));
    let folder = named("MCMCBENCH_CACHE").unwrap_or_else(|| usual().join("mcmcbench"));
    std::path::absolute(&folder).unwrap_or(folder)
}

/// The place in the cache of what `key` describes.
pub fn cached(key: &str, extension: &str) -> PathBuf {
    cache().join(&blake3::hash(key.as_bytes()).to_hex()[..32]).with_extension(extension)
}

impl Toolchain {
    /// Finds CmdStan without running anything, and makes the entry's runs depend on its version and flags.
    pub fn find(context: &mut Context) -> Result<Self> {
        let root = find::root()?;
        let version = find::version(&root);
        if let Some((_, old)) = version.as_ref().filter(|(numbers, _)| *numbers < OLDEST) {
            let problem = format!("the CmdStan in {} is {old}, which is too old", root.display());
            return Err(Error::new(problem).fix(format!("install {}.{} or later", OLDEST[0], OLDEST[1])));
        }
        let variables: Vec<_> = match find::conda(&root) {
            // The same whether or not the environment is active, whose own flags would lower -O3 to -O2.
            Some((prefix, compiler)) => vec![
                ("CXX", compiler.into()),
                ("CXXFLAGS", "".into()),
                ("CPPFLAGS", "-DNDEBUG".into()),
                ("LDFLAGS", format!("-Wl,-rpath,'{}/lib'", prefix.display()).into()),
            ],
            None => ["CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"]
                .into_iter()
                .filter_map(|name| Some((name, var_os(name)?)))
                .collect(),
        };
        let compiler = variables.iter().find(|(name, _)| *name == "CXX").and_then(|(_, compiler)| compiler.to_str());
        let programs = [Some(root.join("bin/stanc")), process::find(compiler.unwrap_or("c++"), &root)];
        let sizes = programs.map(|program| Some(program?.metadata().ok()?.len()));
        // The version is a line of the makefile.
        let settings = ["makefile", "make/local"].map(|name| fs::read_to_string(root.join(name)).ok());
        let recipe = format!("{variables:?} {sizes:?} {settings:?} {MAKEFILE}");
        // Where CmdStan is installed does not change what it builds.
        let home = find::conda(&root).map_or(root.clone(), |(prefix, _)| prefix);
        context.depend_on(recipe.replace(&*home.to_string_lossy(), ""));
        Ok(Self { recipe: blake3::hash(format!("{root:?} {recipe}").as_bytes()), root, variables, version })
    }

    /// Its name and version.
    pub fn name(&self) -> String {
        self.version.as_ref().map_or("CmdStan".into(), |(_, version)| format!("CmdStan {version}"))
    }

    /// The C++ runtime of its conda environment, if it has one.
    pub fn runtime(&self) -> Option<PathBuf> {
        Some(find::conda(&self.root)?.0.join("lib/libstdc++.so.6")).filter(|path| path.is_file())
    }

    /// Whether it is from before 2.35, whose generator has only 16,384 streams for one seed.
    pub fn has_old_generator(&self) -> bool {
        self.version.as_ref().is_some_and(|(numbers, _)| *numbers < [2, 35])
    }

    /// Where the `product` of `program` is, once it is built.
    pub fn path(&self, program: &StanProgram, product: Product) -> PathBuf {
        // The name is compiled into Stan's messages.
        let name = program.path.file_name().unwrap_or_default();
        let target = (product, product.make_arguments());
        let (bridge, extension) = if product.is_library { (BRIDGE, "so") } else { ("", "exe") };
        cached(&format!("{} {name:?} {} {target:?} {bridge}", self.recipe, program.content), extension)
    }

    /// Builds the `product` of `program` unless the cache has it, and gives its path.
    pub fn build(&self, program: &StanProgram, product: Product, announce: impl Fn(&str)) -> Result<PathBuf> {
        let (cache, path) = (cache(), self.path(program, product));
        if path.is_file() {
            return Ok(path);
        }
        let unwritable =
            |cause| Error::io("write to", &cache, cause).fix("set MCMCBENCH_CACHE to a folder for compiled programs");
        let lock =
            fs::create_dir_all(&cache).and_then(|()| File::create(path.with_extension("lock"))).map_err(unwritable)?;
        // The lock only saves work: where a file system has none, each builds apart and renames.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            announce(&format!("Waiting for another process to compile {}", program.path.display()));
            let _ = lock.lock();
        }
        if !path.is_file() {
            remove_leftovers(&cache);
            let folder = Scratch::new(&cache).map_err(unwritable)?;
            self.translate(program, product, folder.path())?;
            program.require_unchanged()?;
            let purpose = if product.is_library { "" } else { " for CmdStan" };
            announce(&format!(
                "Compiling {}{purpose}; this happens once, and takes a minute or so",
                program.path.display()
            ));
            for (name, text) in [("bridge.cpp", BRIDGE), ("build.mk", MAKEFILE), ("sundials.mk", SUNDIALS)] {
                fs::write(folder.path().join(name), text).map_err(unwritable)?;
            }
            self.compile(product, folder.path())?;
            fs::rename(folder.path().join("built"), &path).map_err(unwritable)?;
        }
        Ok(path)
    }

    fn translate(&self, program: &StanProgram, product: Product, folder: &Path) -> Result<()> {
        let mut stanc = Command::new(self.root.join("bin/stanc"));
        stanc.current_dir(Path::new(".").join(program.path.parent().unwrap_or(Path::new(""))));
        stanc.args(["--name=program", "--include-paths=."]).arg(format!("--o={}/model.hpp", folder.display()));
        stanc.args(product.is_optimized.then_some("--O1"));
        let source = if program.is_rewritten { folder } else { Path::new(".") };
        let source = source.join(program.path.file_name().unwrap_or_default());
        if program.is_rewritten {
            fs::write(&source, &program.text).map_err(|cause| Error::io("write", &source, cause))?;
        }
        stanc.arg(source);
        succeed(&mut stanc, "Stan's compiler")
    }

    fn compile(&self, product: Product, folder: &Path) -> Result<()> {
        let mut make = Command::new("make");
        if let Some((prefix, _)) = find::conda(&self.root) {
            let mut path = prefix.join("bin:").into_os_string();
            path.push(var_os("PATH").unwrap_or_default());
            make.env("PATH", path);
        }
        make.current_dir(&self.root).envs(self.variables.clone()).env("MCMCBENCH_BUILD", folder);
        make.env("MCMCBENCH_MAIN", cached(&format!("{} {:?}", self.recipe, product.make_arguments()), "o"));
        make.args(["-s", "-f", "makefile", "-f"]).arg(folder.join("build.mk"));
        let code = fs::read_to_string(folder.join("model.hpp")).unwrap_or_default();
        if product.is_library && SOLVERS.iter().any(|solver| code.contains(solver)) {
            make.env("MCMCBENCH_SUNDIALS", cached(&format!("{} {SUNDIALS}", self.recipe), "o"));
            make.arg("-f").arg(folder.join("sundials.mk"));
        }
        make.args(product.make_arguments());
        succeed(&mut make, &format!("the C++ build with the CmdStan in {}", self.root.display()))
    }
}

fn succeed(command: &mut Command, what: &str) -> Result<()> {
    let ended =
        process::run(command, || false).map_err(|error| error.fix("CmdStan needs `make` and a C++ compiler"))?;
    ended.failure.map_or(Ok(()), |failure| Err(Error::new(format!("{what} {failure}:\n{}", ended.output))))
}

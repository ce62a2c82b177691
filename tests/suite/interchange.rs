//! Other programs load the draws that we write and get our numbers, and we load their Parquet files.

use std::process::Command;

use mcmcbench::formats::{ChainTimes, DrawsFormat, read_draws, write_draws};
use serde_json::{Value, json};

use crate::diagnose::{assert_matches, diagnose, files};
use crate::programs::assert_is_the_fit;
use crate::support::{Finished, Sandbox, project_file};

/// A folder with one set of draws as `plain` in every format, and as `warm` with leading rows; and their summary.
fn saved() -> (Sandbox, Value) {
    let (sandbox, files) = (Sandbox::new(), files("cmdstan_default"));
    let draws = read_draws(&files).unwrap().draws;
    let mut leading = draws.chains().to_vec();
    leading.iter_mut().for_each(|chain| chain.set_rows(11));
    for format in [DrawsFormat::Csv, DrawsFormat::Stan, DrawsFormat::Parquet] {
        for (stem, leading) in [("plain", None), ("warm", Some(&leading[..]))] {
            write_draws(format, &sandbox.path(""), stem, &draws, leading, &[], &[ChainTimes::default(); 3]).unwrap();
        }
    }
    (sandbox, diagnose(&files, &["--json"]).expect(0).json()["variables"].take())
}

/// Runs a `script` that prints a list of summaries, each by variable, and compares them with `ours`.
fn assert_agrees(sandbox: &Sandbox, program: &str, script: &str, ours: &Value) {
    let output = Command::new(program).arg(sandbox.write("script", script)).current_dir(sandbox.path("")).output();
    let theirs = Finished::from(output.unwrap()).expect(0).json();
    assert!(!theirs.as_array().unwrap().is_empty());
    for (index, variables) in theirs.as_array().unwrap().iter().enumerate() {
        for name in ["mu", "sigma", "M[2,1]", "small"] {
            assert_matches(&ours[name], &variables[name], &format!("{index}/{name}"));
        }
    }
}

pub fn python() -> String {
    std::env::var("MCMCBENCH_PYTHON").expect("MCMCBENCH_PYTHON names a Python with ArviZ and pyarrow")
}

pub fn arviz1_python() -> String {
    std::env::var("MCMCBENCH_ARVIZ1_PYTHON").expect("MCMCBENCH_ARVIZ1_PYTHON names a Python with ArviZ 1.x")
}

/// Runs `program` in `sandbox`, where it must succeed.
pub fn succeed(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Finished {
    Finished::from(Command::new(program).args(arguments).current_dir(sandbox.path("")).output().unwrap()).expect(0)
}

#[test]
#[ignore = "needs R with posterior and jsonlite"]
fn posterior_gets_our_numbers() {
    let script = r#"
summarise <- function(table) {
  s <- posterior::summarise_draws(posterior::as_draws_df(table), "mean", "sd", "rhat", "ess_bulk", "ess_tail")
  lapply(split(as.data.frame(s)[-1], s$variable), function(row) lapply(row, as.numeric))
}
plain <- read.csv("plain.csv", check.names = FALSE)
warm <- read.csv("warm.csv", check.names = FALSE)
cat(jsonlite::toJSON(list(summarise(plain), summarise(warm[warm$.iteration > 0, ])), digits = NA, auto_unbox = TRUE))
"#;
    let (sandbox, ours) = saved();
    assert_agrees(&sandbox, "Rscript", script, &ours);
}

#[test]
#[ignore = "needs Python with ArviZ and pyarrow"]
fn arviz_gets_our_numbers() {
    let script = r#"
import json, arviz, pandas
def summarise(data):
    table = arviz.summary(data, round_to="none").rename(columns={"r_hat": "rhat"}, index={"M[1, 0]": "M[2,1]"})
    return table[["mean", "sd", "rhat", "ess_bulk", "ess_tail"]].fillna(0).to_dict("index")
sets = [arviz.from_cmdstan([f"{stem}_{chain}.csv" for chain in (1, 2, 3)]) for stem in ("plain", "warm")]
for table in (pandas.read_csv("plain.csv"), pandas.read_parquet("plain.parquet")):
    sets.append(table.rename(columns={".chain": "chain", ".iteration": "draw"}).set_index(["chain", "draw"]).to_xarray())
print(json.dumps([summarise(data) for data in sets]))
"#;
    let (sandbox, ours) = saved();
    assert_agrees(&sandbox, &python(), script, &ours);
}

#[test]
#[ignore = "needs Python with pandas and pyarrow"]
fn parquet_files_from_arrow_are_read() {
    let script = r#"
import pandas
table = pandas.read_parquet("plain.parquet").sample(frac=1, random_state=1).astype({"k": "Int8"}).assign(label="a")
table.to_parquet("a.parquet", compression="zstd", row_group_size=700, data_page_version="2.0")
table.set_index([".chain", ".iteration"]).to_parquet("b.parquet", compression=None)
"#;
    let (sandbox, ours) = saved();
    let output = Command::new(python()).args(["-c", script]).current_dir(sandbox.path("")).output();
    Finished::from(output.unwrap()).expect(0);
    for file in ["a.parquet", "b.parquet"] {
        assert_eq!(sandbox.call(&["diagnose", file, "--json"]).expect(0).json()["variables"], ours);
    }
}

#[test]
#[ignore = "needs Python with pandas and pyarrow"]
fn parquet_labels_dates_and_unsigned_integers_are_read_as_what_they_are() {
    let script = r#"
import numpy, pandas
row = numpy.arange(40)
table = pandas.DataFrame({
    "a": row // 20 + row % 2 / 2, "big": numpy.uint64(2**63) + (row % 2).astype("uint64") * numpy.uint64(2**62),
    "wide": numpy.full(40, 4e9, "uint32"), "at": pandas.date_range("2024", periods=40, unit="ns"),
    "day": pandas.date_range("2024", periods=40).date,
})
table.assign(chain=["first"] * 20 + ["second"] * 20).to_parquet("text.parquet")
table.assign(chain=pandas.Categorical(["x"] * 20 + ["y"] * 20)).to_parquet("category.parquet")
table.assign(chain=numpy.uint64(2**63) + (row // 20).astype("uint64")).to_parquet("seed.parquet")
"#;
    let sandbox = Sandbox::new();
    succeed(&sandbox, &python(), &["-c", script]);
    for file in ["text.parquet", "category.parquet", "seed.parquet"] {
        let found = sandbox.call(&["diagnose", file, "--json"]).expect(0).json();
        let means = found["variables"].as_object().unwrap().values().map(|all| all["mean"].as_f64().unwrap());
        assert_eq!(Vec::from_iter(means), [0.75, 1.25 * 2f64.powi(63), 4e9], "{file}");
        assert!(found["chains"] == 2 && found["notes"].to_string().contains("`at`, `day`"), "{found}");
    }
}

#[test]
#[ignore = "needs a Python with ArviZ 0.23 and one with ArviZ 1.x"]
fn what_either_arviz_saves_gives_its_numbers() {
    let script = project_file("tests/data/draws/netcdf/make.py");
    let new = ["netcdf4", "h5netcdf", "netcdf4_compressed", "h5netcdf_compressed", "transposed"];
    for (python, stems) in [(python(), &["compressed", "plain"][..]), (arviz1_python(), &new)] {
        let sandbox = Sandbox::new();
        let expected = succeed(&sandbox, &python, &[script.to_str().unwrap()]).json();
        let read = |file: &str| sandbox.call(&["diagnose", file, "--json"]).expect(0).json();
        for stem in stems.iter().filter(|stem| **stem != "transposed") {
            assert_is_the_fit(&read(&format!("{stem}.nc")), &expected, stem);
        }
        let (file, element) = if stems == new { ("transposed.nc", "M[2,south]") } else { ("groups.csv", "M[1,2]") };
        let found = read(file);
        assert_matches(&found["variables"][element], &expected["variables"]["M[south,2]"], file);
        assert!(found["sampler"]["divergences"] == 6 && found["variables"].as_object().unwrap().len() == 10);
    }
}

#[test]
#[ignore = "needs the Python of ArviZ 1.x, with emcee"]
fn emcees_walkers_are_found_in_its_backend_and_in_a_flat_table() {
    let script = r#"
import arviz, emcee, numpy
numpy.random.seed(1)
backend = emcee.backends.HDFBackend("run.h5")
sampler = emcee.EnsembleSampler(8, 2, lambda x: -x @ x / 2, backend=backend)
for step, _ in enumerate(sampler.sample(numpy.random.normal(size=(8, 2)), iterations=300), 1):
    if step == 200:
        break
numpy.savetxt("flat.txt", sampler.get_chain(flat=True), header="x[0] x[1]")
arviz.from_emcee(sampler, var_names=["a", "b"]).to_netcdf("fit.nc")
print(sampler.get_chain()[..., 1].mean())
"#;
    let sandbox = Sandbox::new();
    let mean = succeed(&sandbox, &arviz1_python(), &["-c", script]).json();
    let [stored, flat, converted] =
        ["run.h5", "flat.txt", "fit.nc"].map(|file| sandbox.call(&["diagnose", file, "--json"]).expect(0).json());
    assert!(stored["chains"] == 8 && stored["draws"] == 200 && stored["variables"] == flat["variables"]);
    assert_eq!(converted["variables"]["b"], stored["variables"]["x[1]"]);
    assert_matches(&stored["variables"]["x[1]"], &json!({ "mean": mean }), "x[1]");
}

#[test]
#[ignore = "needs R with posterior and coda"]
fn rs_layouts_give_one_diagnosis() {
    let script = r#"
draws <- posterior::as_draws_df(read.csv("plain.csv", check.names = FALSE))
write.csv(draws, "df.csv")
write.csv(posterior::as_draws_array(draws), "array.csv")
write.csv(as.data.frame(posterior::as_draws_array(draws)), "frame.csv")
write.csv(posterior::as_draws_list(draws), "list.csv")
chains <- coda::as.mcmc.list(lapply(posterior::as_draws_list(draws), function(x) coda::mcmc(do.call(cbind, x))))
write.csv(as.matrix(chains, iters = TRUE, chains = TRUE), "coda.csv")
write.csv(as.array(chains), "sides.csv")
"#;
    let (sandbox, ours) = saved();
    succeed(&sandbox, "Rscript", &[sandbox.write("script", script).to_str().unwrap()]);
    for file in ["df.csv", "array.csv", "frame.csv", "list.csv", "coda.csv", "sides.csv --chain columns"] {
        let found = sandbox.call(&Vec::from_iter(["diagnose", "--json"].into_iter().chain(file.split(' '))));
        let found = found.expect(0).json();
        ["lp__", "mu", "M[2,1]"].iter().for_each(|name| assert_matches(&found["variables"][name], &ours[name], file));
    }
}

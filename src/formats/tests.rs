//! Files as people save them, files that were damaged, and round trips.

use std::path::Path;

use super::table::{DataColumn, DataTable};
use super::*;
use crate::draws::{Columns, Draws};
use crate::random::{Random, Seed};
use crate::support::error::Result;

fn table(contents: impl AsRef<[u8]>) -> Result<DataTable> {
    DataTable::parse(Path::new("data.csv"), contents.as_ref())
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let clean = "x,y,g\n1.5,-2,b\nNA,3e2,A\n0.25,4,b\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        "note,x,y,g\na;b,1.5,-2,b\nc;d,NA,300,A\ne;f,0.25,4,b\n".into(),
        clean.replace(',', "\t"),
        clean.replace(',', "  "),
        clean.replace(',', " , ").replace("NA", ""),
        clean.replace(',', ";").replace('.', ","),
        format!("sep=;\n{}", clean.replace(',', ";")),
        clean.replace('\n', ",\n,,\n\n"),
        format!("Trial 7, by site\n\n{clean}"),
        format!("Trial,,\nExported,2024,\n{}", clean.trim()),
        format!("# made by \"a script\n# {clean}"),
        "\"x\",\"y\",\"g\"\n\"1,5\",\"−2\",\"b\"\n\"\",\"300\",\"A\"\n\"0,25\",\"4\",\"b\"\n".into(),
        "\"\",\"x\",\"y\",\"g\"\n\"1\",1.5,-2,\"b\"\n\"2\",NA,300,\"A\"\n\"3\",0.25,4,\"b\"\n".into(),
        "\"x\" \"y\" \"g\"\n\"1\" 1.5 -2 \"b\"\n\"2\" NA 300 \"A\"\n\"3\" 0.25 4 \"b\"\n".into(),
        "x,y,g,note\n1.5,-2,b,\"two\nlines, \"\"quoted\"\"\"\n#N/A,300,A,5\" tall\n0.25,4,b,a;b\n".into(),
    ];
    for contents in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        let shown = String::from_utf8_lossy(&contents).into_owned();
        let read = || -> Result<String> {
            let table = table(&contents)?;
            Ok(format!("{:?} {:?} {:?}", table.column("x")?, table.numbers("y")?, table.column("g")?))
        };
        let expected = "Numbers([1.5, NaN, 0.25]) [-2.0, 300.0, 4.0] \
                        Text(Text { levels: [\"A\", \"b\"], codes: [Some(1), Some(0), Some(1)] })";
        assert_eq!(read().unwrap_or_else(|error| error.to_string()), expected, "{shown:?}");
    }
    assert_eq!(table("y\n1,5\n2,25\n3\n").unwrap().numbers("y").unwrap(), [1.5, 2.25, 3.0]);
}

#[test]
fn numbers_never_quietly_become_text() {
    let cases = [
        ("x,y\n1,1\n\n2,oops\n3,3\n", "line 4: `oops`"),
        ("x,y\n1,\"1,200\"\n2,\"3,400\"\n", "line 2: `1,200`"),
        ("x;y\n1;1.200\n2;3.400\n", "line 2: `1.200`"),
        ("x,y\n1,12 kg\n2,13 kg\n", "line 2: `12 kg`"),
        ("x,y\n1,5%\n2,$6\n", "line 2: `5%`"),
    ];
    for (contents, words) in cases {
        let table = table(contents).unwrap();
        assert_eq!(table.numbers("x").unwrap()[..2], [1.0, 2.0]);
        let message = table.column("y").unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert!(table("site,y\na,1\nb,2\nTotal,3\n").unwrap_err().to_string().contains("line 4"));
    assert!(table("x,y\n1,\"2\n3,4\n").unwrap_err().to_string().contains("line 2: a quote"));
}

#[test]
fn any_column_can_be_levels() {
    let table = table("g,flag,id\n10,TRUE,12345678901234567890\n2.0,FALSE,12345678901234567891\n2,,1\n").unwrap();
    let groups = table.text("g").unwrap();
    assert_eq!((groups.levels, groups.codes), (vec!["2".into(), "10".into()], vec![Some(1), Some(0), Some(0)]));
    assert!(matches!(table.column("flag").unwrap(), DataColumn::Text(text) if text.codes == [Some(1), Some(0), None]));
    assert_eq!(table.text("id").unwrap().levels.len(), 3);
    assert!(table.column("flga").unwrap_err().to_string().contains("did you mean `flag`"));
}

#[test]
fn written_draws_read_back_exactly_without_their_warm_up() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Random::new(Seed::new(1), 0));
    let mut chains = |rows: usize| {
        let mut value = || random.normal() * (random.normal() * 40.0).exp();
        [(); 3].map(|()| Columns::from_values(3, rows, (0..3 * rows).map(|_| value()).collect())).to_vec()
    };
    let (mut kept, leading) = (chains(9000), chains(11));
    kept[1].set_row(5, &[f64::INFINITY, f64::NEG_INFINITY, 5e-324]);
    let draws = Draws::new(["mu", "M[1,2]", "log(\"a.b\", c)"].map(String::from).to_vec(), kept);
    let times = [ChainTimes { warmup: 0.5, sampling: 2.0 }; 3];
    for format in [DrawsFormat::Csv, DrawsFormat::Stan, DrawsFormat::Parquet] {
        for leading in [None, Some(&leading[..])] {
            // Every leading row diverges, and the first two of the kept ones.
            let early = leading.map_or(0, |_| 11);
            let divergent = (0..early + 9000).map(|row| f64::from(row < early + 2)).collect();
            let traces = vec![Trace::from([(TraceColumn::Divergent, divergent)]); 3];
            write_draws(format, folder.path(), "run", &draws, leading, &traces, &times).unwrap();
            let loaded = read_draws(&draws_paths(format, folder.path(), "run", 3)).unwrap();
            assert!(loaded.draws.chains() == draws.chains(), "{format:?}");
            assert_eq!(loaded.notes, Vec::from_iter(leading.map(|_| Remark::MarkedWarmup(11).into())));
            assert_eq!(loaded.records[1].hamiltonian.as_ref().unwrap().divergent_draws, [0, 1]);
            let is_stan = format == DrawsFormat::Stan;
            assert_eq!(loaded.draws.names(), ["mu", "M[1,2]", if is_stan { "log_a_b_c" } else { &draws.names()[2] }]);
            assert_eq!(loaded.records[2].sampling_seconds, is_stan.then_some(2.0));
        }
    }
}

/// Calls `read` on damaged copies of `samples`. `MCMCBENCH_FUZZ_CASES` raises their number.
fn survives_damage(samples: &[&[u8]], read: impl Fn(&[u8]) -> Result<()>) {
    const PIECES: &str =
        "\"~\"\"~,~;~\t~ ~\n~\r~\n#~# Adaptation terminated\n~-~.~0~NA~inf~1e999~99999999999~=~é~\0~[~]~.chain";
    let pieces: Vec<_> = PIECES.split('~').map(str::as_bytes).chain([&b"\xff\xfe"[..]]).collect();
    let cases = std::env::var("MCMCBENCH_FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap());
    let (mut random, mut accepted) = (Random::new(Seed::new(5), 0), 0);
    let mut below = |bound: usize| (random.uniform() * bound as f64) as usize % bound;
    for _ in 0..cases {
        let mut bytes = samples[below(samples.len())].to_vec();
        for _ in 0..=below(4) {
            let start = below(bytes.len() + 1);
            let end = bytes.len().min(start + [0, 1, below(40), below(2000)][below(4)]);
            let replacement = match below(4) {
                0 => Vec::new(),
                1 => bytes[start..end].repeat(2),
                _ => pieces[below(pieces.len())].to_vec(),
            };
            bytes.splice(start..end, replacement);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&bytes)));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", bytes.escape_ascii())).is_ok());
    }
    assert!(0 < accepted && accepted < cases, "the damage should be harmless only sometimes");
}

#[test]
fn damaged_tables_never_panic() {
    let samples: [&[u8]; 4] = [
        b"Title\n\n\"\",x,g\n\"1\",1.5,\"a, b\"\n\"2\",NA,c\n\"3\",2e3,c\n",
        b"x;y\r\n1,5;2\r\n3;4,25\r\n",
        b"\"x\" \"y\"\n\"1\" 1 2\n\"2\" 3 4\n",
        b"# y\ny\n1\n2\n",
    ];
    survives_damage(&samples, |bytes| {
        let table = table(bytes)?;
        for name in table.names() {
            assert!(table.text(name).map_or(true, |text| text.codes.len() == table.rows()));
        }
        table.names().iter().try_for_each(|name| table.column(name).map(drop))
    });
}

#[test]
fn damaged_stan_and_wide_files_never_panic() {
    let stan = b"# stan_version_major = 2\n# num_warmup = 2\n# save_warmup = true\n# thin = 1\n# max_depth = 2\n\
        lp__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,b.1\n1,1,1,1,0,3,4\n2,1,2,3,1,2,5\n\
        # Adaptation terminated\n3,1,1,1,0,1,6\n4,1,2,3,0,2,7\n#  Elapsed Time: 1 seconds (Warm-up)\n";
    let wide = b",.chain,.iteration,\"M[1,2]\",ok\n1,2,-1,0.5,TRUE\n2,1,1,0.25,FALSE\n3,2,1,NA,TRUE\n4,1,2,1,TRUE\n";
    let weighted = b"# weight minuslogpost a\n2 0.5 1\n1 0.25 2\n3 1 0.5\n";
    let sides = b"\"\",X1.a,X2.a,X1.b.1.,X2.b.1.\n1,1,2,3,4\n2,5,6,7,8\n";
    let plain = b"walker,step,diverging,energy,a\nx,0,False,1,2\ny,0,True,2,3\nx,1,False,1,4\ny,1,False,2,5\n";
    let options = ReadOptions::default();
    let request = request::ReadRequest::whole(&options);
    survives_damage(&[stan, wide, weighted, sides, plain], |bytes| {
        roles::separate(read::read_any(bytes, None, request)?, request).map(drop)
    });
}

#[test]
fn damaged_netcdf_files_never_panic() {
    let whole = include_bytes!("../../tests/data/draws/netcdf/netcdf4.nc");
    let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), Random::new(Seed::new(6), 0));
    let mut is_read = |case: usize| {
        let (mut bytes, at) = (whole.to_vec(), (random.uniform() * whole.len() as f64) as usize);
        bytes[at] ^= 1 << (case % 8);
        bytes.truncate(if case.is_multiple_of(10) { at } else { whole.len() });
        std::fs::write(&file, bytes).unwrap();
        read_draws(&[&file]).is_ok()
    };
    assert!((1..300).contains(&(0..300).filter(|&case| is_read(case)).count()));
}

#[test]
fn an_excerpt_has_the_wanted_cells_wherever_their_rows_are() {
    let line = |row: i32| format!("{row},{},{},x,{}\n", 10 * row, 100 * row, -row);
    let lines = |rows: &[i32]| rows.iter().map(|&row| line(row)).collect::<String>();
    for rows in [&[1, 2, 3, 4][..], &[0, 1, 2, 3, 4], &[3, -1, 4, 2, 1]] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("iteration,weight,b,text,draw\n{}", lines(rows))).unwrap();
        let wanted = Wanted { variables: vec![1, 2, 4], whole: vec![4, 1], sparse: vec![2, 1] };
        let excerpt = read_excerpts(file.path(), 1, 4, &[0, 2], |_| Ok(wanted)).unwrap().0.remove(0);
        assert_eq!(excerpt.whole, Columns::from_values(2, 4, vec![-1.0, -2.0, -3.0, -4.0, 10.0, 20.0, 30.0, 40.0]));
        assert_eq!(excerpt.sparse, Columns::from_values(2, 2, vec![100.0, 300.0, 10.0, 30.0]));
    }
}

#[test]
fn damaged_coda_files_never_panic() {
    survives_damage(&[b"mu 1 2\nb[1, 2] 3 4\n@501 0.5\n503 -1\n501 2e3\n503 NA\n"], |bytes| {
        let (index, chain) = bytes.split_at(bytes.iter().position(|&byte| byte == b'@').unwrap_or(bytes.len()));
        coda::Index::read(index)?.read_chain(chain.get(1..).unwrap_or_default()).map(drop)
    });
}

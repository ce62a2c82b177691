//! Finds the columns that label a table's rows with their chain and iteration, and sorts the rows by them.

use std::collections::{HashMap, HashSet};

use super::programs::{Proof, Role, meanings};
use super::survey::Survey;
use super::unlabelled::{SIDE_BY_SIDE, is_whole, looks_like_labels};
use crate::formats::arrange::{Arrangement, Part};
use crate::formats::note::Remark;
use crate::formats::request::{ColumnChoice, ReadRequest};
use crate::support::error::{Error, Result};

/// The surveyed columns of a table.
pub trait Cells {
    fn rows(&self) -> usize;
    /// Whether a column holds numbers that could be draws.
    fn is_numbers(&self, column: usize) -> bool;
    /// A column as numbers that sort as its cells do, with NaN where one is missing.
    fn labels(&self, column: usize) -> Result<Vec<f64>>;
    /// Where a row is written.
    fn place(&self, row: usize) -> String;
}

/// The rank of each of these distinct labels, such that `chain 2` comes before `chain 10`.
pub fn text_ranks<T: AsRef<[u8]>>(labels: impl IntoIterator<Item = T>) -> Vec<f64> {
    let labels: Vec<_> = labels.into_iter().collect();
    let mut order: Vec<_> = (0..labels.len()).collect();
    order.sort_unstable_by_key(|&at| (labels[at].as_ref().len(), labels[at].as_ref()));
    let mut ranks = vec![0.0; labels.len()];
    order.into_iter().enumerate().for_each(|(rank, at)| ranks[at] = rank as f64);
    ranks
}

/// Chains of zeros, with the columns of the table that are to fill them and where its rows belong.
pub fn sort_rows(survey: &Survey, cells: &dyn Cells, request: ReadRequest) -> Result<(Part, Vec<usize>, Arrangement)> {
    if cells.rows() == 0 {
        return Err(Error::new("the file has a header but no draws"));
    }
    let mut finder = LabelFinder { survey, cells, request, taken: Vec::new(), remarks: Vec::new() };
    let counters = finder.candidates(&request.options.iteration, &[Role::Counter])?;
    let mut chains = finder.chains(&counters)?;
    let counter = finder.counter(counters, &mut chains)?;
    let arrangement = finder.arrange(chains.as_deref(), counter.as_ref())?;

    let LabelFinder { taken, mut remarks, .. } = finder;
    let rest = (0..survey.names.len()).filter(|column| !taken.contains(column) && !survey.names[*column].is_empty());
    let (columns, ignored): (Vec<_>, Vec<_>) = rest.partition(|&column| cells.is_numbers(column));
    let named = |columns: &[usize]| columns.iter().map(|&column| survey.names[column].clone()).collect();
    if !ignored.is_empty() {
        remarks.push(Remark::NotNumbers(named(&ignored)));
    }
    // posterior puts its labels last, and has a third.
    if survey.names.iter().take(3).eq([".chain", ".iteration", "lp__"]) {
        remarks.push(Remark::SavedByRun);
    }
    let has = |name: &str| survey.names.iter().any(|other| other == name);
    let part = Part {
        is_variable: columns.iter().map(|&column| survey.is_variable[column]).collect(),
        is_labelled: chains.is_some(),
        is_unweighted: has("lp__") || (has(".chain") && has(".iteration")),
        origins: if survey.sparse.is_empty() { Vec::new() } else { arrangement.origins() },
        remarks,
        ..arrangement.part(named(&columns))
    };
    Ok((part, columns, arrangement))
}

/// A column that may label the rows.
struct Candidate {
    column: usize,
    role: Role,
    /// Whether its name is reserved, or the user chose it.
    is_certain: bool,
    values: Vec<f64>,
}

/// How a column of whole numbers moves within each chain.
#[derive(PartialEq)]
enum Course {
    Counts,
    /// It counts, and goes back to its first value now and then.
    Restarts,
    /// It mostly rises, but has repeats.
    Stumbles,
    /// It never repeats a value, but neither rises nor fills a grid.
    Unclear,
    /// It goes up and down as a variable does.
    Wanders,
}

struct LabelFinder<'a> {
    survey: &'a Survey,
    cells: &'a dyn Cells,
    request: ReadRequest<'a>,
    taken: Vec<usize>,
    remarks: Vec<Remark>,
}

impl LabelFinder<'_> {
    /// The columns that `choice` or their names put forward for `roles`, and whose values could be labels.
    fn candidates(&self, choice: &ColumnChoice, roles: &[Role]) -> Result<Vec<Candidate>> {
        let Survey { names, is_variable, .. } = self.survey;
        // Walkers are walkers still when the user names their column.
        let role = |column: usize| {
            let mut usual = meanings(&names[column]).iter().map(|meaning| meaning.role);
            usual.find(|role| roles.contains(role)).unwrap_or(roles[0])
        };
        let mut named = Vec::from_iter(choice.place(names)?.map(|column| (0, column, role(column), true)));
        for (column, name) in names.iter().enumerate().filter(|_| *choice == ColumnChoice::Find) {
            let meaning = meanings(name).iter().find(|meaning| roles.contains(&meaning.role));
            let meaning = meaning.filter(|_| !is_variable[column]);
            named.extend(meaning.map(|found| (found.rank, column, found.role, found.proof == Proof::Reserved)));
        }
        named.sort_unstable_by_key(|&(rank, ..)| rank);
        // A program with a reserved name for the role leaves the plain one to variables.
        if named.iter().any(|&(.., is_certain)| is_certain) {
            named.retain(|&(_, _, role, is_certain)| is_certain || role == Role::Walker);
        }
        let mut candidates = Vec::new();
        for (_, column, role, is_certain) in named {
            if role == Role::Counter && !is_certain && !self.cells.is_numbers(column) {
                continue;
            }
            let values = self.cells.labels(column)?;
            if is_certain || (values.iter().all(|&x| x.is_nan() || is_whole(x)) && !values[0].is_nan()) {
                candidates.push(Candidate { column, role, is_certain, values });
            }
        }
        Ok(candidates)
    }

    /// Each row's chain, if some columns say it. Walkers within chains are chains of their own.
    fn chains(&mut self, counters: &[Candidate]) -> Result<Option<Vec<f64>>> {
        let choice = &self.request.options.chain;
        if *choice == ColumnChoice::from(SIDE_BY_SIDE) && !self.survey.names.iter().any(|name| name == SIDE_BY_SIDE) {
            return Ok(None);
        }
        let (mut labels, mut doubtful) = (None::<Vec<f64>>, None);
        for Candidate { column, role, is_certain, values } in self.candidates(choice, &[Role::Chain, Role::Walker])? {
            let tells_rows_apart = |counter: &Candidate| {
                let pairs = |with: &dyn Fn(usize) -> f64| {
                    is_distinct((0..values.len()).map(|row| (with(row), counter.values[row])))
                };
                labels.is_none() && pairs(&|row| values[row]) && !pairs(&|_| 0.0)
            };
            let is_text = !self.cells.is_numbers(column);
            if !(is_certain || is_text || is_orderly(&values) || counters.iter().any(tells_rows_apart)) {
                doubtful.get_or_insert(column);
                continue;
            }
            self.require_filled(column, &values)?;
            let (least, most) = values.iter().fold((values[0], values[0]), |(a, b), &x| (a.min(x), b.max(x)));
            match &mut labels {
                Some(_) if least == most && !is_certain => continue,
                Some(outer) => {
                    outer.iter_mut().zip(values).for_each(|(a, b)| *a = *a * (most - least + 1.0) + b - least)
                }
                None => labels = Some(values),
            }
            self.taken.push(column);
            self.remarks.extend((role == Role::Walker && least < most).then_some(Remark::Walkers));
        }
        if labels.is_none() && *choice == ColumnChoice::Find {
            let named = (0..self.survey.names.len()).filter(|&column| !self.survey.names[column].is_empty());
            let mut texts = named.filter(|&column| !self.cells.is_numbers(column));
            let is_labels = |&column: &usize| self.cells.labels(column).is_ok_and(|values| looks_like_labels(&values));
            if let Some(column) = doubtful.or_else(|| texts.find(is_labels)) {
                return Err(self.request.ambiguous(&self.survey.names[column], "label the chains", "--chain"));
            }
        }
        Ok(labels)
    }

    /// The column to sort each chain by. If there are no `chains` yet and it restarts, that gives them.
    fn counter(&mut self, mut candidates: Vec<Candidate>, chains: &mut Option<Vec<f64>>) -> Result<Option<Candidate>> {
        candidates.retain(|candidate| !self.taken.contains(&candidate.column));
        let may_restart = chains.is_none() && self.request.options.chain == ColumnChoice::Find;
        let (mut best, mut doubtful, mut restarting) = (None, None, None);
        for candidate in candidates {
            let course = match candidate.is_certain && !may_restart {
                true => Course::Counts,
                false => course(&candidate.values, chains.as_deref()),
            };
            match course {
                Course::Restarts if may_restart => {
                    self.taken.push(candidate.column);
                    restarting.get_or_insert(candidate);
                }
                _ if course == Course::Counts || candidate.is_certain => {
                    self.taken.push(candidate.column);
                    best.get_or_insert(candidate);
                }
                Course::Wanders => {}
                _ => doubtful = doubtful.or(Some((candidate, course))),
            }
        }
        let row_names = self.survey.names.iter().position(String::is_empty);
        if let Some(column) = row_names.filter(|&at| may_restart && restarting.is_none() && self.cells.is_numbers(at)) {
            let values = self.cells.labels(column)?;
            let numbers = Candidate { column, role: Role::Counter, is_certain: false, values };
            restarting = Some(numbers).filter(|numbers| course(&numbers.values, None) == Course::Restarts);
        }
        if let Some(counter) = restarting {
            let mut count = 0;
            let chain = |&value: &f64| {
                count += usize::from(value == counter.values[0]);
                count as f64
            };
            *chains = Some(counter.values.iter().map(chain).collect());
            self.remarks.push(Remark::Restarts(self.survey.names[counter.column].clone(), count));
            return Ok(Some(counter));
        }
        // A program that is run as a sampler may write whatever else it likes.
        match doubtful.filter(|_| best.is_none() && self.request.narrowing.is_none()) {
            None => Ok(best),
            Some((counter, Course::Unclear)) => {
                Err(self.request.ambiguous(&self.survey.names[counter.column], "count the iterations", "--iteration"))
            }
            // Sorting by it finds the repeat, and says where it is.
            Some((counter, _)) => {
                self.taken.push(counter.column);
                Ok(Some(counter))
            }
        }
    }

    fn arrange(&self, chains: Option<&[f64]>, counter: Option<&Candidate>) -> Result<Arrangement> {
        let Self { cells, survey, .. } = self;
        if chains.is_none() && counter.is_none() {
            return Ok(Arrangement::one_chain(cells.rows()));
        }
        counter.map_or(Ok(()), |counter| self.require_filled(counter.column, &counter.values))?;
        let label = |row: usize| (chains.map_or(0.0, |all| all[row]), counter.map_or(row as f64, |by| by.values[row]));
        Arrangement::new(cells.rows(), label).map_err(|[first, second]| {
            let name = counter.map_or("", |counter| &survey.names[counter.column]);
            let problem = format!("`{name}` is {} here and on {}, in one chain", label(first).1, cells.place(first));
            let fix = "give each draw one row, name the chains' column with `--chain`, \
                       or give `--iteration none` if this one is a variable";
            Error::new(problem).fix(fix).at(cells.place(second))
        })
    }

    fn require_filled(&self, column: usize, values: &[f64]) -> Result<()> {
        let Some(row) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
        let problem = format!("`{}` is missing", self.survey.names[column]);
        Err(Error::new(problem).fix("fill it in").at(self.cells.place(row)))
    }
}

fn is_distinct(mut pairs: impl Iterator<Item = (f64, f64)>) -> bool {
    let mut seen = HashSet::new();
    pairs.all(|(a, b)| seen.insert((a.to_bits(), b.to_bits())))
}

/// Whether each label's rows stand together, or the labels take turns.
fn is_orderly(labels: &[f64]) -> bool {
    let each_once = |labels: &[f64]| is_distinct(labels.chunk_by(|a, b| a == b).map(|run| (run[0], 0.0)));
    let period = labels.iter().skip(1).position(|&label| label == labels[0]).map_or(labels.len(), |at| at + 1);
    each_once(labels) || (each_once(&labels[..period]) && labels.iter().zip(&labels[period..]).all(|(a, b)| a == b))
}

fn course(values: &[f64], chains: Option<&[f64]>) -> Course {
    // So many equal values are a constant, and no slip in a counter.
    const LONG: usize = 10;
    let chain = |row: usize| chains.map_or(0.0, |all| all[row]);
    let (mut latest, mut rises, mut ties, mut falls, mut restarts) = (HashMap::new(), 0, 0, 0, 0);
    for (row, &value) in values.iter().enumerate() {
        let before = match row.checked_sub(1) {
            Some(above) if chain(above) == chain(row) => Some(values[above]),
            above => {
                latest.extend(above.map(|above| (chain(above).to_bits(), values[above])));
                latest.get(&chain(row).to_bits()).copied()
            }
        };
        let Some(before) = before else { continue };
        rises += usize::from(value > before);
        ties += usize::from(value == before);
        falls += usize::from(value < before);
        restarts += usize::from(value < before && value == values[0]);
    }
    match (ties, falls) {
        (0, 0) => Course::Counts,
        (0, _) if restarts == falls && 2 * falls <= rises => Course::Restarts,
        (LONG.., 0) if rises == 0 => Course::Wanders,
        _ => {
            let mut sorted: Vec<_> = values.iter().enumerate().map(|(row, &value)| (chain(row), value)).collect();
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            // Warm-up counts up to −1 and the draws from 1, so the step across zero is left out.
            let pairs = sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 * pair[1].1 >= 0.0);
            let steps: Vec<_> = pairs.map(|pair| pair[1].1 - pair[0].1).collect();
            match steps.contains(&0.0) {
                // A stationary variable falls about as often as it rises.
                true if 4 * falls <= rises => Course::Stumbles,
                true => Course::Wanders,
                false if steps.iter().all(|&step| step == steps[0]) => Course::Counts,
                false => Course::Unclear,
            }
        }
    }
}

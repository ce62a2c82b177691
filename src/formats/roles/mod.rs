//! Tells a program's own columns from the variables, by their names, their company and their values.

mod labels;
mod own;
mod programs;
mod survey;
mod unlabelled;
mod weights;

pub use labels::{Cells, sort_rows, text_ranks};
pub use own::{Separated, separate};
pub use programs::statistic_of;
pub use survey::Survey;

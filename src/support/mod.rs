//! What any program needs: errors, text, files, clocks, processes and the machine.

pub mod clock;
pub mod crash;
pub mod embedding;
pub mod error;
pub mod files;
pub mod limits;
pub mod machine;
pub mod number;
pub mod process;
pub mod spelling;
pub mod sync;
pub mod text;

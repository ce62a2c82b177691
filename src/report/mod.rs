//! Results for people and programs to read.

pub(crate) mod diagnosis;
mod files;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod paper;
mod phrases;
mod rankings;
mod sheet;
mod suite;
pub(crate) mod summary;
pub(crate) mod table;
pub(crate) mod terminal;

pub(crate) use files::SUMMARY;
pub use files::write_files;

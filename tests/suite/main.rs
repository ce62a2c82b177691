//! The integration tests, in one binary so that they link once.

mod batch;
mod browser;
mod command;
mod convergence;
mod diagnose;
mod interchange;
mod library;
mod manual;
mod originals;
mod regression;
mod report;
mod samplers;
mod slurm;
mod stan;
mod study;
mod support;
mod verdicts;

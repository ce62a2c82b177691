//! The integration tests, in one binary so that they link once.

mod batch;
mod browser;
mod calibration;
mod command;
mod convergence;
mod diagnose;
mod interchange;
mod lengths;
mod library;
mod manual;
mod originals;
mod programs;
mod ranking;
mod regression;
mod report;
mod revisions;
mod samplers;
mod saved_draws;
mod saving;
mod slurm;
mod stan;
mod study;
mod support;
mod tuning;
mod verdicts;
mod wrong;

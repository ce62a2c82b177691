//! What the comments of a Stan CSV file say, as CmdStan and RStan write them.

/// The settings and times of one Stan chain.
#[derive(Debug, Clone, Default)]
pub struct Comments {
    pub is_stan: bool,
    /// Whether a run wrote the file, in Stan's format.
    pub is_ours: bool,
    pub max_depth: Option<f64>,
    pub warmup_seconds: Option<f64>,
    pub sampling_seconds: Option<f64>,
    other_method: Option<String>,
    planned_warmup_rows: usize,
    rows_before_adaptation_ended: Option<usize>,
}

impl Comments {
    /// Reads the comments above the header.
    pub fn from_preamble(comments: &[String]) -> Self {
        let value = |keys: &[&str]| {
            let mut pairs = comments.iter().filter_map(|comment| comment.split_once('='));
            pairs.find(|(key, _)| keys.contains(&key.trim()))?.1.split_whitespace().next()
        };
        let count = |keys: &[&str]| value(keys)?.parse::<usize>().ok();
        let has_warmup = matches!(value(&["save_warmup"]), Some("1" | "true"))
            && !value(&["algorithm", "sampler_t"]).is_some_and(|name| name.eq_ignore_ascii_case("fixed_param"));
        let warmup = if has_warmup { count(&["num_warmup", "warmup"]).unwrap_or(0) } else { 0 };
        Self {
            is_stan: value(&["stan_version_major"]).is_some(),
            is_ours: value(&["model"]) == Some("mcmcbench"),
            max_depth: count(&["max_depth", "max_treedepth"]).map(|depth| depth as f64),
            other_method: value(&["method"]).filter(|method| !method.starts_with("sampl")).map(String::from),
            planned_warmup_rows: warmup.div_ceil(count(&["thin"]).unwrap_or(1).max(1)),
            ..Self::default()
        }
    }

    /// Reads a comment that follows this many `rows`.
    pub fn read(&mut self, comment: &str, rows: usize) {
        let seconds = |phase: &str| comment.strip_suffix(phase)?.split_whitespace().nth_back(1)?.parse().ok();
        self.warmup_seconds = self.warmup_seconds.or_else(|| seconds("(Warm-up)"));
        self.sampling_seconds = self.sampling_seconds.or_else(|| seconds("(Sampling)"));
        if comment.starts_with("Adaptation terminated") {
            self.rows_before_adaptation_ended.get_or_insert(rows);
        }
    }

    /// How many of the first rows are warm-up.
    pub fn warmup_rows(&self) -> usize {
        self.rows_before_adaptation_ended.unwrap_or(self.planned_warmup_rows)
    }

    /// The method, if it approximates the posterior and does not sample it.
    pub fn approximation(&self) -> Option<&str> {
        self.other_method.as_deref().filter(|&method| method != "generate_quantities")
    }

    /// Whether Stan was sampling, and stopped before its closing times.
    pub fn is_unfinished(&self) -> bool {
        self.is_stan && self.other_method.is_none() && self.sampling_seconds.is_none()
    }
}

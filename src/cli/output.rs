//! The terminal: results on stdout, everything else on stderr.

use std::io::{self, BufWriter, Write};

use crate::support::error::{Error, Result};
use crate::support::text::printable;

/// The width of the text that is printed: 100 columns, or a narrower terminal's.
pub fn width() -> usize {
    const WIDEST: usize = 100;
    let from_environment = || std::env::var("COLUMNS").ok()?.parse().ok();
    let terminal = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    terminal.or_else(from_environment).unwrap_or(WIDEST).clamp(30, WIDEST)
}

/// Writes results. A reader that has gone away, such as `head`, is no error.
pub fn write(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match contents(&mut stdout).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Prints `text` as it is.
pub fn print(text: &str) -> Result<()> {
    write(|stdout| stdout.write_all(text.as_bytes()))
}

/// Prints one JSON document.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    write(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, value)?;
        writeln!(stdout)
    })
}

/// Tells the user something that is not a result.
pub fn tell(message: &str) {
    for line in message.lines() {
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }
}

//! Text laid out for a terminal of a given width.

use console::{Alignment, Style, measure_text_width, pad_str};

use crate::support::text::printable;
use crate::verdict::Verdict;

/// The priority of a column that is never left out.
pub const ALWAYS: u8 = u8::MAX;
/// That of one which is left out before any name is shortened.
pub const SPARE: u8 = 0;
/// The columns move closer together to keep one of this priority or more.
const WANTED: u8 = 3;

/// A column of a [`Table`].
#[derive(Debug, Clone)]
pub struct Column {
    title: String,
    alignment: Alignment,
    priority: u8,
}

impl Column {
    /// A column of names, which are shortened when space runs out.
    pub fn names(title: &str) -> Self {
        Self { title: title.into(), alignment: Alignment::Left, priority: ALWAYS }
    }

    /// A column of values. When space runs out, those of least `priority` are left out first.
    pub fn values(title: &str, priority: u8) -> Self {
        Self { title: title.into(), alignment: Alignment::Right, priority }
    }
}

/// Rows of text, one line each.
#[derive(Debug)]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    const GAP: usize = 2;
    /// Columns of values go before names get shorter than this.
    const READABLE_NAME: usize = 26;
    const SHORTEST_NAME: usize = 8;

    /// A table with only its header.
    pub fn new(columns: Vec<Column>) -> Self {
        let header = columns.iter().map(|column| column.title.clone()).collect();
        Self { columns, rows: vec![(header, Style::new().bold())] }
    }

    /// Adds a row, coloured by its `verdict` where the terminal has colours.
    pub fn push(&mut self, cells: Vec<String>, verdict: Verdict) {
        let style = match verdict {
            Verdict::Pass => Style::new(),
            Verdict::Warn => Style::new().yellow(),
            Verdict::Fail => Style::new().red(),
        };
        self.rows.push((cells.iter().map(|cell| printable(cell).into_owned()).collect(), style));
    }

    /// The table in lines of at most `width` columns.
    pub fn render(&self, width: usize) -> String {
        let (layout, gap) = self.layout(width);
        let mut text = String::new();
        for (cells, style) in &self.rows {
            let cell = |&(index, width): &(usize, usize), text: &str| {
                pad_str(&shorten(text, width), width, self.columns[index].alignment, None).into_owned()
            };
            let line = |cells: Vec<String>| style.apply_to(cells.join(&" ".repeat(gap)).trim_end().to_string());
            // A name that does not fit gets a line of its own, since labels differ in their details.
            let last_name = layout.iter().rposition(|&(index, _)| self.columns[index].alignment == Alignment::Left);
            let overlong = last_name.filter(|&at| measure_text_width(&cells[layout[at].0]) > layout[at].1);
            if let Some(at) = overlong {
                let left = width.saturating_sub(layout[..at].iter().map(|(_, width)| width + gap).sum());
                let start = layout[..at].iter().map(|column| cell(column, &cells[column.0]));
                text += &format!(
                    "{}\n",
                    line(start.chain([shorten(&cells[layout[at].0], left.max(layout[at].1))]).collect())
                );
            }
            let shown = |(at, column): (usize, &(usize, usize))| {
                cell(column, if Some(at) <= overlong { "" } else { &cells[column.0] })
            };
            text += &format!("{}\n", line(layout.iter().enumerate().map(shown).collect()));
        }
        text
    }

    /// The columns that are shown, with their widths, and the gap between them.
    fn layout(&self, width: usize) -> (Vec<(usize, usize)>, usize) {
        let widest = |index: usize| self.rows.iter().map(|row| measure_text_width(&row.0[index])).max().unwrap_or(0);
        let mut layout: Vec<_> = (0..self.columns.len()).map(|index| (index, widest(index))).collect();
        let is_names = |index: usize| self.columns[index].alignment == Alignment::Left;
        let fits = |layout: &[(usize, usize)], longest_name: usize, gap: usize| {
            let widths = layout.iter().map(|&(index, own)| if is_names(index) { own.min(longest_name) } else { own });
            widths.sum::<usize>() + gap * (layout.len() - 1) <= width
        };
        let mut gap = Self::GAP;
        while let Some((priority, least)) = layout.iter().map(|&(index, _)| (self.columns[index].priority, index)).min()
        {
            if fits(&layout, if priority == SPARE { width } else { Self::READABLE_NAME }, gap) || priority == ALWAYS {
                break;
            } else if priority >= WANTED && fits(&layout, width, 1) {
                gap = 1;
            } else {
                layout.retain(|&(index, _)| index != least);
            }
        }
        let longest_name = (Self::SHORTEST_NAME..width).rfind(|&longest| fits(&layout, longest, gap));
        for (_, own) in layout.iter_mut().filter(|(index, _)| is_names(*index)) {
            *own = longest_name.unwrap_or(Self::SHORTEST_NAME).min(*own);
        }
        (layout, gap)
    }
}

/// Cuts the middle out of `text`, since names tend to differ at their ends.
fn shorten(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        return text.into();
    }
    let head = console::truncate_str(text, width / 3, "");
    let reversed: String = text.chars().rev().collect();
    let tail = console::truncate_str(&reversed, width - width / 3 - 1, "");
    format!("{head}…{}", tail.chars().rev().collect::<String>())
}

/// Wraps `text` at `width` columns after a `prefix`, under whose end the later lines start.
pub fn paragraph(prefix: &str, text: &str, width: usize) -> String {
    wrap_between(prefix, printable(text).split(' '), width)
}

/// As [`paragraph`], for printable `words` that are not to be broken, though they may hold spaces.
pub fn wrap_between<'a>(prefix: &str, words: impl Iterator<Item = &'a str>, width: usize) -> String {
    let indent = measure_text_width(prefix);
    let (mut wrapped, mut column) = (prefix.to_string(), indent);
    for word in words {
        let word = shorten(word, width.saturating_sub(indent).max(Table::SHORTEST_NAME));
        let length = measure_text_width(&word);
        if column > indent && column + 1 + length > width {
            wrapped += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            wrapped.push(' ');
            column += 1;
        }
        wrapped += &word;
        column += length;
    }
    wrapped + "\n"
}

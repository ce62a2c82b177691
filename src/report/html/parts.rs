//! Pieces of markup that both kinds of page use. Maud escapes all text that is spliced in.

use maud::{Markup, html};

use crate::support::text::{clipped, printable};

/// A user's name for something, cut to a bounded length.
pub fn name(text: &str) -> String {
    clipped(&printable(text), 120).into()
}

/// A name that is short enough to stand in a sentence.
pub fn short_name(text: &str) -> String {
    clipped(&printable(text), 64).into()
}

/// A message, with what stands between backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = Vec::from_iter(clipped(text, 4000).lines().map(|line| printable(line).into_owned())).join("\n");
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (index, piece) in text.split(|c| c == '`' && is_paired).enumerate() {
            @if index % 2 == 1 { code { (short_name(piece)) } } @else { (piece) }
        }
    }
}

/// A verdict's word, which the style gives a colour and a sign.
pub fn badge(word: &str) -> Markup {
    html! { span.badge data-word=(word) { (word) } }
}

/// A cell that shows `text` and is sorted by `value`.
pub fn number(value: f64, text: String) -> Markup {
    html! { td data-value=[Some(value).filter(|value| !value.is_nan()).map(sort_key)] { (text) } }
}

fn sort_key(value: f64) -> String {
    format!("{:.9e}", value.clamp(-1e308, 1e308))
}

/// A table that the script makes sortable and filterable. A title that starts with `<` is of a column of text.
pub fn table(id: &str, titles: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table id=(id) {
                thead { tr {
                    @for title in titles {
                        th.text[title.starts_with('<')].words[title.contains(' ')] scope="col" { (title.trim_start_matches('<')) }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

/// Says that only `shown` of `all` of some `things` are on the page, and where the `rest` is.
pub fn left_out(shown: usize, all: usize, things: &str, rest: &str) -> Markup {
    html! { @if shown < all { p.note.left-out { "Only " (shown) " of " (all) " " (things) ". " (prose(rest)) } } }
}

/// A section that the script fills, and shows if it has something to draw.
pub fn drawn_section(id: &str, title: &str, notes: Markup) -> Markup {
    html! { section id=(id) hidden { header { h2 { (title) } } (notes) div.figures {} } }
}

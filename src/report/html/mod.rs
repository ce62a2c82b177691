//! Reports as one HTML file that needs nothing else.
//!
//! Sentences and tables are in the markup, so they show without scripts. The script draws the charts from
//! embedded JSON. Whatever the size of a study, a bounded part of it is shown, and the page says which.

mod charts;
mod diagnosis;
mod overall;
mod parts;
mod selection;
mod study;

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

pub use diagnosis::write as write_diagnosis;
pub use study::write as write_study;

const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("assets/text.js"),
    include_str!("assets/scale.js"),
    include_str!("assets/marks.js"),
    include_str!("assets/panel.js"),
    include_str!("assets/figure.js"),
    include_str!("assets/ranking.js"),
    include_str!("assets/evidence.js"),
    include_str!("assets/sweeps.js"),
    include_str!("assets/convergence.js"),
    include_str!("assets/variables.js"),
    include_str!("assets/table.js"),
    include_str!("assets/page.js"),
);
/// The browser itself refuses any request that the page might make.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// Writes a whole page, with the `data` that its charts are drawn from.
fn write_page(out: &mut dyn Write, title: &str, body: Markup, data: &impl Serialize) -> io::Result<()> {
    // In JSON `<` stands only inside strings, and without it no name can end the element.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (parts::name(title)) " · mcmcbench" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                main { (body) }
                script #data type="application/json" { (PreEscaped(data)) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    out.write_all(page.0.as_bytes())
}

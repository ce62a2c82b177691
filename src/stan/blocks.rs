//! The blocks of a Stan program's text.

/// One block at the top level.
struct Block {
    /// Its name, with single spaces.
    name: String,
    /// Where its name starts in the text.
    start: usize,
    /// What it holds, without comments and strings.
    code: String,
}

/// `text` up to the first block that has one of these `names`, if any does.
pub fn before<'a>(text: &'a str, names: &[&str]) -> Option<&'a str> {
    blocks(text).iter().find(|block| names.contains(&&*block.name)).map(|block| &text[..block.start])
}

/// Whether `transformed data` draws random numbers. Stan makes every function that does end in `_rng`.
pub fn has_random_data(text: &str) -> bool {
    blocks(text).iter().any(|block| block.name == "transformed data" && block.code.contains("_rng"))
}

/// The length of the comment, string or `#include` that starts `text`, if one does.
pub fn hidden(text: &str) -> Option<usize> {
    [("//", "\n"), ("#", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter().find_map(|(open, close)| {
        let length = text.strip_prefix(open)?.find(close);
        Some(length.map_or(text.len(), |length| open.len() + length + close.len()))
    })
}

fn blocks(text: &str) -> Vec<Block> {
    let (mut blocks, mut depth, mut at) = (Vec::<Block>::new(), 0, 0);
    let (mut heading, mut start) = (String::new(), None);
    while let Some(next) = text[at..].chars().next() {
        let skipped = hidden(&text[at..]);
        match (if skipped.is_some() { ' ' } else { next }, depth) {
            ('{', 0) => {
                let name = Vec::from_iter(std::mem::take(&mut heading).split_whitespace()).join(" ");
                blocks.push(Block { name, start: start.take().unwrap_or(at), code: String::new() });
                depth = 1;
            }
            (letter, 0) => {
                start = start.or((!letter.is_whitespace()).then_some(at));
                heading.push(letter);
            }
            (letter, _) => {
                depth += i32::from(letter == '{') - i32::from(letter == '}');
                blocks.last_mut().expect("a block is open").code.push(letter);
            }
        }
        at += skipped.unwrap_or(next.len_utf8());
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_hide_blocks() {
        let head = "// generated quantities {\nmodel { print(\"} generated quantities {\"); /* } é */ }\n";
        let text = format!("{head}generated /* */\n quantities {{ real y = normal_rng(0, 1); }}");
        assert_eq!(before(&text, &["generated quantities"]), Some(head));
        assert_eq!(before(head, &["generated quantities"]), None);
        assert!(!has_random_data(&format!("transformed data {{ /* a_rng */ }} {text}")));
        assert!(has_random_data("transformed data { if (1) { } real a = my_rng(); }"));
    }
}

//! Labels as levels: which are the same, and their order.

use serde_json::json;

use super::*;

/// The levels that a column of these `labels` has.
fn levels(labels: &[&str]) -> Value {
    let rows = labels.iter().chain(labels).enumerate().map(|(row, label)| format!("{},\"{label}\"\n", row * row));
    let model = regression_on(&format!("y,g\n{}", String::from_iter(rows)), json!({"formula": "y ~ (1 | g)"}));
    data_of(&model.unwrap())["levels"][0].take()
}

#[test]
fn words_are_in_the_order_of_r() {
    let expected = read_json(fixtures().join("levels.json"));
    let mut labels: Vec<&str> = expected.as_array().unwrap().iter().filter_map(Value::as_str).collect();
    labels.sort_unstable();
    assert_eq!(levels(&labels), expected);
}

#[test]
fn labels_that_look_like_numbers_stay_apart() {
    assert_eq!(levels(&["1.2", "1.10", "10.1", "1.1", "2.1"]), json!(["1.1", "1.10", "1.2", "2.1", "10.1"]));
    assert_eq!(levels(&["7", "007", "10"]), json!(["007", "7", "10"]));
    assert_eq!(levels(&["2.0", "0.50", "2"]), json!(["0.5", "2"]));
    let plots = "plot;y\n1,1;0,1\n1,1;-0,1\n1,10;10,1\n1,10;9,9\n1,2;5,1\n1,2;4,9\n";
    let fit = regression_on(plots, json!({"formula": "y ~ 0 + factor(plot)"})).unwrap().describe().least_squares;
    for (level, mean) in [("1.1", 0.0), ("1.10", 10.0), ("1.2", 5.0)] {
        assert!((fit[&format!("factor(plot){level}")] - mean).abs() < 1e-12, "{fit:?}");
    }
}

#[test]
fn two_unicode_spellings_are_one_word() {
    assert_eq!(levels(&["Zu\u{308}rich", "Bern", "Z\u{fc}rich"]), json!(["Bern", "Z\u{fc}rich"]));
    let file = "y,re\u{301}gion\n1,Zu\u{308}rich\n2,Bern\n4,Z\u{fc}rich\n3,Bern\n";
    let options = json!({"formula": "y ~ r\u{e9}gion", "priors": {"re\u{301}gionZu\u{308}rich": "normal(0, 9)"}});
    assert_eq!(regression_on(file, options).unwrap().variables()[1], "r\u{e9}gionZ\u{fc}rich");
}

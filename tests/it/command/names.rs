//! Members' names: how they are matched, and that they stay text.

use std::fs;

use serde_json::json;

use super::files::fixture;
use super::{FIT, folder, sets};
use crate::support::command::Folder;

#[test]
fn members_go_by_position_unless_a_known_name_has_moved() {
    let (folder, (fit, test)) = (folder(), sets());
    folder.save_each(&["a", "b", "c", "d"], &fit);
    folder.run(&format!("{FIT} -o m a.npy b.npy c.npy d.npy"));
    assert_eq!(folder.json("info m --json")["members"][2]["name"], "c");
    folder.save_each(&["a", "b", "c", "d"], &test);
    folder.save_each(&["w", "x", "y", "z"], &test);
    let predict = |members: &str| {
        folder.run(&format!("predict m -o p.npy {members}"));
        folder.read("p.npy")
    };
    let expected = predict("test.npy");
    for members in ["w.npy x.npy y.npy z.npy", "a.npy x.npy c.npy z.npy", "d.npy b.npy a.npy c.npy"] {
        assert_eq!(predict(members), expected, "{members}");
    }
    assert_ne!(predict("x.npy w.npy y.npy z.npy"), expected);
    assert_eq!(predict("d.npy a.npy none b.npy"), predict("w.npy x.npy none z.npy"));
    assert_eq!(predict("b.npy b.npy c.npy d.npy"), predict("x.npy x.npy y.npy z.npy"));
    folder.refuses("predict m -o p.npy b.npy a.npy y.npy z.npy", &["(b, a, y, z)", "(a, b, c, d)"]);
    folder.refuses("predict m -o p.npy b.npy a.npy", &["(b, a)", "(a, b, c, d)", "`none`"]);

    let scores = |members: &str| folder.json(&format!("eval m --json --labels test_labels.npy {members}"));
    assert_eq!(scores("d.npy c.npy b.npy a.npy"), scores("test.npy"));
}

#[test]
fn entries_of_an_archive_keep_their_order_and_their_own_names() {
    let folder = Folder::new();
    folder.add("y.npy", &fixture("labels/clean.npy"));
    let names = |file: &str| {
        folder.add("members.npz", &fixture(file));
        folder.run("fit --labels y.npy -o m members.npz");
        let info = folder.json("info m --json");
        json!([0, 1, 2].map(|member| &info["members"][member]["name"]))
    };
    assert_eq!(names("members/named.npz"), json!(["zebra", "mouse", "ant"]));
    assert_eq!(names("members/numbered.npz"), json!([null, null, null]));
}

#[test]
fn users_text_stays_text_in_json_svg_and_the_terminal() {
    let folder = folder();
    let names = ["<script>&\"'", "line\nbreak\u{1b}[2J", "]]>\\u0041é猫", "</text><a>"];
    let mut fit = folder.command(&format!("{FIT} -o m fit.npy"));
    fit.args(["--member-names", &names.join(","), "--class-names", &names[..3].join(",")]);
    assert!(
        fit.args(["--metadata", &format!("{}={}", names[1], names[0])]).output().unwrap().status.success()
    );

    let info = folder.json("info m --json");
    assert_eq!((&info["members"][1]["name"], &info["class_names"]), (&json!(names[1]), &json!(names[..3])));
    assert_eq!(info["metadata"][names[1]], names[0]);
    let eval = "eval m --labels test_labels.npy test.npy";
    assert_eq!(folder.json(&format!("{eval} --json --plot plot.svg"))["member_names"], json!(names));
    let svg = fs::read_to_string(folder.path("plot.svg")).unwrap();
    assert!(
        svg.contains("&lt;script&gt;&amp;") && svg.contains("&lt;/text&gt;&lt;a&gt;") && svg.contains("é猫")
    );
    assert!(!svg.contains("<script") && !svg.contains("<a>") && !svg.contains("]]>"));
    for text in [svg, folder.run("info m"), folder.run(eval)] {
        assert!(text.contains("line\\nbreak") && !text.contains('\u{1b}'), "{text}");
    }
    let missing = folder.command("predict m -o p.npy").arg(names[1]).output().unwrap();
    crate::support::command::assert_refusal(&missing, &["line\\nbreak"]);
}

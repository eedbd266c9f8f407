//! `arcmix eval`, against scores worked out here and against what C gets.
#![allow(unsafe_code)]

use std::fs;

use arcmix::ffi::*;
use serde_json::{Value, json};

use super::{FIT, folder, sets};
use crate::support::c_api::{C, call, matrices, sized};
use crate::support::command::Folder;
use crate::support::data::{Values, write_npy};

const EVAL: &str = "eval m --labels test_labels.npy";

/// One row's probabilities, and its label.
type Row = (Vec<f64>, usize);

fn confidence((p, _): &Row) -> f64 {
    p.iter().copied().fold(0.0, f64::max)
}

fn right(row: &Row) -> f64 {
    f64::from(row.0.iter().position(|&share| share == confidence(row)) == Some(row.1))
}

fn loss((p, label): &Row) -> f64 {
    -p[*label].max(1e-15).ln()
}

fn brier((p, label): &Row) -> f64 {
    p.iter().enumerate().map(|(class, share)| (share - f64::from(class == *label)).powi(2)).sum()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.sum::<f64>() / count
}

#[track_caller]
fn assert_near(ours: &Value, exact: f64) {
    assert!((ours.as_f64().unwrap() - exact).abs() <= 1e-5, "{ours} is not {exact}");
}

#[track_caller]
fn assert_scores(ours: &Value, rows: &[Row]) {
    assert_eq!(ours["rows"], rows.len());
    for (key, score) in [("accuracy", right as fn(&Row) -> f64), ("log_loss", loss), ("brier", brier)] {
        assert_near(&ours[key], mean(rows.iter().map(score)));
    }
    let mut error = 0.0;
    for bin in 0..15 {
        let inside: Vec<_> =
            rows.iter().filter(|row| ((15.0 * confidence(row)) as usize).min(14) == bin).collect();
        let [claimed, found] = [confidence, right].map(|of| mean(inside.iter().map(|row| of(row))));
        assert_eq!(ours["reliability"][bin]["rows"], inside.len());
        assert_near(&ours["reliability"][bin]["confidence"], claimed);
        assert_near(&ours["reliability"][bin]["accuracy"], found);
        error += (claimed - found).abs() * inside.len() as f64 / rows.len() as f64;
    }
    assert_near(&ours["calibration_error"], error);
}

#[track_caller]
fn assert_interval(ours: &Value, differences: Vec<f64>, t_quantile: f64) {
    let (count, centre) = (differences.len() as f64, mean(differences.iter().copied()));
    let variance =
        differences.iter().map(|difference| (difference - centre).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = t_quantile * (variance / count).sqrt();
    for (key, exact) in [("mean", centre), ("low", centre - margin), ("high", centre + margin)] {
        assert_near(&ours[key], exact);
    }
}

fn fitted() -> Folder {
    let folder = folder();
    folder.run(&format!("{FIT} -o m fit.npy"));
    folder
}

#[test]
fn scores_and_intervals_are_those_of_their_definitions() {
    let folder = fitted();
    // The quantiles are scipy.stats.t.ppf(0.975, rows - 1).
    for (rows, t_quantile) in [(300, 1.967_929_7), (21, 2.085_963_4), (3, 4.302_652_7)] {
        let (test, is_present) =
            (sets().1.select(0..rows), |row: usize, member: usize| !(row + member).is_multiple_of(5));
        folder.save("test", &test);
        let mask: Vec<bool> = (0..4 * rows).map(|cell| is_present(cell / 4, cell % 4)).collect();
        write_npy(&folder.path("mask.npy"), &[rows, 4], &mask);
        folder.run("predict m -o p.npy --present mask.npy test.npy");
        let ours = folder.json(&format!("{EVAL} --json --present mask.npy test.npy"));

        let labelled = |values: &[f32]| -> Vec<Row> {
            let row =
                |(p, &label): (&[f32], &i32)| (p.iter().map(|&share| share.into()).collect(), label as usize);
            values.chunks_exact(3).zip(&test.labels).map(row).collect()
        };
        let members: Vec<_> =
            test.members.iter().map(Values::softmax).map(|member| labelled(&member.values)).collect();
        let average_of = |row: usize| {
            let present: Vec<_> = (0..4).filter(|&member| is_present(row, member)).collect();
            let share = |class: usize| mean(present.iter().map(|&member| members[member][row].0[class]));
            ((0..3).map(share).collect(), test.labels[row] as usize)
        };
        let (model, average): (_, Vec<Row>) =
            (labelled(&folder.read("p.npy")), (0..rows).map(average_of).collect());
        assert_scores(&ours["model"], &model);
        assert_scores(&ours["average"], &average);
        for (index, member) in members.iter().enumerate() {
            let present = (0..rows).filter(|&row| is_present(row, index)).map(|row| member[row].clone());
            assert_scores(&ours["members"][index], &present.collect::<Vec<_>>());
        }
        let pairs = || model.iter().zip(&average);
        assert_interval(
            &ours["gain"]["accuracy"],
            pairs().map(|(a, b)| right(a) - right(b)).collect(),
            t_quantile,
        );
        assert_interval(
            &ours["gain"]["log_loss"],
            pairs().map(|(a, b)| loss(b) - loss(a)).collect(),
            t_quantile,
        );
    }
    folder.save("test", &sets().1.select(0..1));
    assert_eq!(folder.json(&format!("{EVAL} --json --plot plot.svg test.npy"))["gain"], Value::Null);
}

#[test]
fn the_table_and_the_plot_show_those_scores() {
    let folder = fitted();
    let (scores, table) = (
        folder.json(&format!("{EVAL} --json test.npy")),
        folder.run(&format!("{EVAL} --plot plot.svg test.npy")),
    );
    let svg = fs::read_to_string(folder.path("plot.svg")).unwrap();
    for (name, scores) in [
        ("model (auto)", &scores["model"]),
        ("plain average", &scores["average"]),
        ("member 3", &scores["members"][3]),
    ] {
        let [accuracy, loss, brier, error] =
            ["accuracy", "log_loss", "brier", "calibration_error"].map(|key| scores[key].as_f64().unwrap());
        let line = table.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let expected = format!("300 {:.2}% {loss:.4} {brier:.4} {error:.4}", 100.0 * accuracy);
        assert_eq!(line.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        assert!(
            svg.contains(name) && (name == "member 3" || svg.contains(&format!("{name}: error {error:.3}")))
        );
    }
    let [low, high] = ["low", "high"].map(|end| scores["gain"]["log_loss"][end].as_f64().unwrap());
    assert!(table.contains(&format!("({low:+.4} to {high:+.4})")), "{table}");
    assert_eq!(table.contains("the model beats the plain average"), low > 0.0, "{table}");

    folder.save_each(&["a", "b", "c", "d"], &sets().1);
    let table = folder.run(&format!("{EVAL} a.npy none c.npy d.npy"));
    assert!(table.contains("plain average of 3") && !table.contains("member 1"), "{table}");
    folder.refuses(&format!("{EVAL} --plot m test.npy"), &["named twice"]);
    folder.refuses(&format!("{EVAL} --plot plot.png test.npy"), &["plot.png", ".svg"]);
    folder.refuses("eval m --labels a.npy --plot plot.svg test.npy", &["a.npy", "one-hot"]);
}

fn scores_as_json(scores: &arcmix_scores) -> Value {
    let bin = |bin: usize| json!({"rows": scores.bin_rows[bin], "confidence": scores.bin_confidence[bin], "accuracy": scores.bin_accuracy[bin]});
    json!({
        "rows": scores.rows, "accuracy": scores.accuracy, "log_loss": scores.log_loss, "brier": scores.brier,
        "calibration_error": scores.calibration_error, "reliability": (0..15).map(bin).collect::<Value>(),
    })
}

#[test]
fn c_gets_every_number_that_eval_and_info_print() {
    let (folder, c, (_, test)) = (folder(), C::new(1), sets());
    folder.run(&format!("{FIT} -o m --method kde fit.npy"));
    let (model, members, mut evaluation) =
        (c.load(&folder.bytes("m")).unwrap(), matrices(&test), std::ptr::null_mut());
    let batch = sized!(arcmix_batch { rows: 300, members: members.as_ptr(), member_count: 4 });
    call!(c, arcmix_evaluate(model.0, &batch, test.labels.as_ptr(), 300, &mut evaluation)).unwrap();
    let (mut own, mut average, mut gain) =
        (sized!(arcmix_scores {}), sized!(arcmix_scores {}), sized!(arcmix_gain {}));
    call!(c, arcmix_evaluation_summary(evaluation, &mut own, &mut average, &mut gain)).unwrap();
    let member = |index: usize| {
        let mut scores = sized!(arcmix_scores {});
        call!(c, arcmix_evaluation_member(evaluation, index, &mut scores)).unwrap();
        scores_as_json(&scores)
    };
    let interval = |arcmix_interval { mean, low, high }| json!({"mean": mean, "low": low, "high": high});
    let from_c = json!({
        "model": scores_as_json(&own), "average": scores_as_json(&average), "members": ([0, 1, 2, 3].map(member)),
        "gain": {"accuracy": interval(gain.accuracy), "log_loss": interval(gain.log_loss)},
        "method": "kde", "member_names": [null, null, null, null],
    });
    assert_eq!(folder.json(&format!("{EVAL} --json test.npy")), from_c);

    let (info, printed) = (c.describe(&model), folder.json("info m --json"));
    // SAFETY: the model owns the text and is still alive, and the evaluation is freed once.
    let text = unsafe {
        arcmix_evaluation_free(evaluation);
        std::ffi::CStr::from_ptr(info.json)
    };
    assert_eq!(serde_json::from_slice::<Value>(text.to_bytes()).unwrap(), printed);
    let descent = json!({"loss": info.descent_loss, "steps": info.descent_steps, "converged": info.descent_converged != 0});
    let estimate = json!({"basis": "held_out", "accuracy": info.estimated_accuracy, "log_loss": info.estimated_log_loss});
    assert_eq!((&printed["descent"], &printed["estimate"]), (&descent, &estimate));
    assert_eq!(printed["fingerprint"], format!("{:016x}", info.fingerprint));
}

//! `arcmix predict`.

use std::fs;

use arcmix::{Batch, Model, Outputs};

use super::{FIT, folder, sets};
use crate::support::command::Folder;
use crate::support::data::{Set, read_npy, write_npy};
use crate::support::{METHODS, assert_mentions, context, largest_difference};

#[test]
fn every_output_is_the_librarys() {
    let (folder, (_, test)) = (folder(), sets());
    let mask: Vec<u8> = (0..1200).map(|cell| u8::from(cell % 5 != 0 && cell >= 4)).collect();
    write_npy(&folder.path("mask.npy"), &[300, 4], &mask);
    for method in METHODS {
        folder.run(&format!("{FIT} -o m --method {} fit.npy", method.name()));
        let (model, is_mixture) = (Model::load(folder.path("m")).unwrap(), method != arcmix::Method::Auto);
        let more = if is_mixture { "--log-densities d.npy --member-log-densities e.npy" } else { "" };
        let outputs = "-o p.npy --predicted-labels l.npy --novelty n.npy --status s.npy";
        assert_eq!(folder.run(&format!("predict m {outputs} {more} --present mask.npy test.npy")), "");

        let [mut p, mut n, mut d, mut e] = [3, 1, 3, 12].map(|per_row| vec![0.0; 300 * per_row]);
        let (mut labels, mut statuses) = ([0; 300], [arcmix::RowStatus::ANSWERED; 300]);
        let mut outputs =
            Outputs::new().probabilities(&mut p).novelty(&mut n).labels(&mut labels).status(&mut statuses);
        if is_mixture {
            outputs = outputs.log_densities(&mut d).member_log_densities(&mut e);
        }
        model.predict(&mut context(), &Batch::new(300, &test.matrices()).present(&mask), outputs).unwrap();
        let (labels, statuses) =
            (labels.map(|label| label as f32), statuses.map(|status| f32::from(status.0)));
        assert_eq!(statuses[0], 1.0);
        let expected: [(&str, &[usize], &[f32]); 6] = [
            ("p.npy", &[300, 3], &p),
            ("n.npy", &[300], &n),
            ("l.npy", &[300], &labels),
            ("s.npy", &[300], &statuses),
            ("d.npy", &[300, 3], &d),
            ("e.npy", &[300, 4, 3], &e),
        ];
        for (name, shape, values) in &expected[..if is_mixture { 6 } else { 4 }] {
            let (found_shape, found) = read_npy(&folder.path(name));
            let is_same = found.iter().zip(*values).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()));
            assert!(found_shape == *shape && is_same, "{method:?}, {name}");
        }
    }
    folder.refuses("predict m -o p.npy --log-densities d.npy test.npy", &["only gaussian and kde"]);
}

#[test]
fn none_stands_for_an_unused_or_absent_member() {
    let (folder, (_, test)) = (folder(), sets());
    let files = ["a.npy", "b.npy", "c.npy", "d.npy"];
    folder.save_each(&["a", "b", "c", "d"], &test);
    let given = |keep: &dyn Fn(usize) -> bool| {
        [0, 1, 2, 3].map(|i| if keep(i) { files[i] } else { "none" }).join(" ")
    };
    for method in METHODS {
        folder.run(&format!("{FIT} -o m --method {} --max-members 2 fit.npy", method.name()));
        let model = Model::load(folder.path("m")).unwrap();
        let is_used = |member: usize| model.description().members[member].used;
        folder.run(&format!("predict m -o p.npy {}", given(&is_used)));
        assert_eq!(folder.read("p.npy"), test.predict(&mut context(), &model));

        let (last, mut matrices) = ((0..4).rfind(|&member| is_used(member)).unwrap(), vec![None; 4]);
        matrices[last] = Some(test.members[last].matrix());
        folder.run(&format!("predict m -o p.npy {}", given(&|member| member == last)));
        assert_eq!(
            folder.read("p.npy"),
            model.probabilities(&mut context(), &Batch::new(300, &matrices)).unwrap()
        );

        // Only the prior is left, which must not pass in silence.
        let output = folder
            .command(&format!("predict m -o p.npy {}", given(&|member| !is_used(member))))
            .output()
            .unwrap();
        assert!(output.status.success());
        assert_mentions(String::from_utf8_lossy(&output.stderr).trim_end(), &["300 of 300 rows", "prior"]);
    }
    folder.refuses("predict m -o p.npy none none none none", &["every member is `none`"]);
}

#[test]
fn quantised_members_take_a_scale_and_a_zero_point_each() {
    let (folder, (_, mut test)) = (folder(), sets());
    let (scales, zero_points) = ([0.25, 0.5, 0.25, 1.0], [-10, 3, 0, 7]);
    let mut bytes = Vec::new();
    for ((member, scale), zero_point) in test.members.iter_mut().zip(scales).zip(zero_points) {
        member.values.iter_mut().for_each(|value| *value = (*value / scale).round() * scale);
        bytes.extend(member.values.iter().map(|value| (value / scale) as i8 + zero_point));
    }
    write_npy(&folder.path("bytes.npy"), &[4, 300, 3], &bytes);
    folder.run(&format!("{FIT} -o m fit.npy"));
    folder.run("predict m -o p.npy --scale 0.25,0.5,0.25,1 --zero-point -10,3,0,7 bytes.npy");
    assert_eq!(folder.read("p.npy"), test.predict(&mut context(), &Model::load(folder.path("m")).unwrap()));
    folder.refuses("predict m -o p.npy bytes.npy", &["bytes.npy", "--scale"]);
    folder.refuses("predict m -o p.npy --scale 0 bytes.npy", &["bytes.npy", "scale is 0"]);
    folder.refuses("predict m -o p.npy --scale 1,2 bytes.npy", &["--scale", "2 values", "4 members"]);
}

#[test]
fn no_rows_give_an_empty_array() {
    let folder = folder();
    folder.save("empty", &sets().1.select([]));
    folder.run(&format!("{FIT} -o m fit.npy"));
    folder.run("predict m -o p.npy empty.npy");
    assert_eq!(read_npy(&folder.path("p.npy")), (vec![0, 3], vec![]));
    folder.refuses("eval m --labels empty_labels.npy empty.npy", &["no rows"]);
}

#[test]
fn a_predict_that_fails_says_why_and_keeps_the_old_outputs() {
    let folder = folder();
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    folder.save("wide", &Set::synthetic(1, 4, 300, 5));
    folder.save("fewer", &Set::synthetic(1, 2, 300, 3));
    let model = folder.bytes("m");
    fs::write(folder.path("short"), &model[..model.len() - 1]).unwrap();
    fs::write(folder.path("p.npy"), "old").unwrap();
    folder.refuses("predict m -o p.npy wide.npy", &["wide.npy", "300 x 5", "300 x 3"]);
    folder.refuses("predict m -o p.npy fewer.npy", &["fewer.npy", "[2, 300, 3]", "[4, rows, 3]"]);
    folder.refuses("predict missing -o p.npy test.npy", &["missing", "No such file"]);
    folder.refuses("predict fit.npy -o p.npy test.npy", &["fit.npy", "not an arcmix model"]);
    folder.refuses("predict short -o p.npy test.npy", &["short", "cut short"]);
    folder.refuses("predict m -o p.npy --novelty missing/n.npy test.npy", &["missing/n.npy"]);
    for outputs in ["-o m", "-o ./test.npy", "-o new.npy --novelty ./new.npy"] {
        folder.refuses(&format!("predict m {outputs} test.npy"), &["named twice"]);
    }
}

#[test]
fn rows_in_many_blocks_keep_their_answers_and_their_numbers() {
    const ROWS: usize = 60_000;
    let (folder, set) = (Folder::new(), Set::synthetic(4, 4, 997, 10));
    let mut long = set.select((0..ROWS).map(|row| row % 997));
    folder.save("fit", &set);
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    let model = Model::load(folder.path("m")).unwrap();
    let expected = long.predict(&mut context(), &model);

    let cell = |index: usize| long.members[index % 4].values[index / 4 % ROWS * 10 + index / 4 / ROWS];
    let fortran: Vec<u8> = (0..40 * ROWS).flat_map(|index| cell(index).to_be_bytes()).collect();
    folder.write_raw("fortran.npy", ">f4", true, &[4, ROWS, 10], &fortran);
    folder.save("long", &long);
    let mut archive = zip::ZipWriter::new(fs::File::create(folder.path("long.npz")).unwrap());
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("outputs.npy", stored).unwrap();
    std::io::Write::write_all(&mut archive, &folder.bytes("long.npy")).unwrap();
    archive.finish().unwrap();
    for file in ["long.npy", "fortran.npy", "long.npz"] {
        folder.run(&format!("predict m -o p.npy {file}"));
        assert!(largest_difference(&folder.read("p.npy"), &expected) <= 1e-4, "{file}");
    }

    let used = model.description().members.iter().position(|member| member.used).unwrap();
    long.members[used].values[10 * 59_001 + 4] = f32::INFINITY;
    long.labels[58_000] = 10;
    folder.save("bad", &long);
    let place = format!("member {used}, row 59001, column 4");
    folder.refuses("predict m -o p.npy bad.npy", &["bad.npy", &place]);
    folder.refuses("eval m --labels long_labels.npy bad.npy", &["bad.npy", &place]);
    folder.refuses("eval m --labels bad_labels.npy long.npy", &["bad_labels.npy", "row 58000", "is 10"]);
    folder.run("predict m -o p.npy --status s.npy bad.npy");
    let flagged: Vec<_> =
        folder.read("s.npy").into_iter().enumerate().filter(|(_, status)| *status != 0.0).collect();
    assert_eq!(flagged, [(59_001, 2.0)]);
}

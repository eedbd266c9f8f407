//! Holds the committed header and the ABI baseline to what the build makes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use crate::workshop::{Workshop, committed, output_of, shared_library, tool};

const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/arcmix.h"));
const HOW_TO_UPDATE: &str = "`ARCMIX_UPDATE=1 cargo test --release --test c header` rewrites it";

/// The header's lines without its comments.
fn code() -> impl Iterator<Item = &'static str> {
    HEADER
        .lines()
        .map(str::trim)
        .filter(|line| !["//", "/*", "*"].iter().any(|start| line.starts_with(start)))
}

/// The last identifier of a declaration such as `const char *name`.
fn declared_name(declaration: &str) -> &str {
    declaration.rsplit([' ', '*']).next().unwrap()
}

/// Each function and typedef on one line, with its types.
fn declarations() -> Vec<String> {
    let in_c = code().filter(|line| !line.starts_with('#') && !line.contains("extern \"C\""));
    let text = in_c.collect::<Vec<_>>().join(" ");
    let is_kept =
        |text: &&str| !text.contains(['{', '}']) && (text.contains('(') || text.starts_with("typedef"));
    text.split(';').map(str::trim).filter(is_kept).map(str::to_owned).collect()
}

/// Each constant's value, struct's size and field's offset, as the C compiler finds them.
fn values_and_layouts() -> String {
    let mut program = String::from("#include <stdio.h>\n#include <arcmix.h>\nint main(void) {\n");
    let mut print = |label: String, value: &str| {
        writeln!(program, r#"printf("{label} %lld\n", (long long)({value}));"#).unwrap();
    };
    let mut open_struct = None;
    for line in code() {
        match (&line.split(' ').collect::<Vec<_>>()[..], open_struct) {
            (["#define", name, _, ..], _) if !name.starts_with("ARCMIX_VERSION") => {
                print(format!("{name} ="), name)
            }
            (&["typedef", "struct", name, "{"], _) => open_struct = Some(name),
            (["}", _], Some(name)) => {
                print(format!("{name}: size"), &format!("sizeof({name})"));
                open_struct = None;
            }
            (_, Some(name)) => {
                let field = line.trim_end_matches(';');
                let field_name = declared_name(field.split('[').next().unwrap());
                print(format!("{name}: {field} at"), &format!("offsetof({name}, {field_name})"));
            }
            _ => {}
        }
    }
    let shop = Workshop::new();
    fs::write(shop.path("layouts.c"), program + "return 0;\n}\n").unwrap();
    shop.run(&shop.path("layouts.c"))
}

#[test]
fn the_committed_header_is_the_generated_one() {
    assert!(
        committed("include/arcmix.h", HEADER) == HEADER,
        "include/arcmix.h is out of date; {HOW_TO_UPDATE}"
    );
}

#[test]
fn the_shared_library_exports_the_functions_of_the_header_and_nothing_else() {
    let declarations = declarations();
    let functions = declarations.iter().filter(|text| !text.starts_with("typedef"));
    let declared: BTreeSet<_> =
        functions.map(|text| declared_name(text.split('(').next().unwrap())).collect();
    let symbols = output_of(tool("NM", "nm").args(["--dynamic", "--defined-only"]).arg(shared_library()));
    assert_eq!(symbols.lines().map(declared_name).collect::<BTreeSet<_>>(), declared);
    assert!(declared.contains("arcmix_predict") && declared.iter().all(|name| name.starts_with("arcmix_")));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_header_keeps_the_abi_baseline() {
    let (layouts, declarations) = (values_and_layouts(), declarations());
    let current: BTreeSet<&str> = layouts.lines().chain(declarations.iter().map(String::as_str)).collect();
    let text: String = current.iter().flat_map(|line| [line, "\n"]).collect();
    let baseline = committed("tests/c/abi_baseline.txt", &text);
    let baseline: BTreeSet<&str> = baseline.lines().collect();
    assert!(
        baseline == current,
        "the ABI differs from tests/c/abi_baseline.txt. If old programs still run, {HOW_TO_UPDATE}.\n\
         Gone: {:#?}\nNew: {:#?}",
        &baseline - &current,
        &current - &baseline
    );
}

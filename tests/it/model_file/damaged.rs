//! A file that is cut short, damaged or too new gets an error that says which, through the C ABI.

use arcmix::ffi::*;

use super::SPECIMENS;
use crate::cases::assert_fails;
use crate::support::c_api::C;
use crate::support::forgery::{Parts, with_checksum};

#[test]
fn a_file_cut_at_any_length_is_cut_short() {
    let c = C::new(1);
    for file in SPECIMENS.iter().map(|specimen| &specimen.file) {
        for length in 0..file.len() {
            let parts = ["cut short", &format!("after {length} bytes")];
            assert_fails(c.load(&file[..length]), ARCMIX_ERROR_MODEL_TRUNCATED, &parts);
        }
    }
}

#[test]
fn a_file_with_any_byte_flipped_is_damaged() {
    let c = C::new(1);
    for (index, specimen) in SPECIMENS.iter().enumerate() {
        let mut file = specimen.file.clone();
        for at in 0..file.len() {
            // Across the specimens, each bit of a byte has its turn.
            for flip in [0xff, 1 << ((at + index) % 8)] {
                file[at] ^= flip;
                assert_fails(c.load(&file), ARCMIX_ERROR_MODEL_DAMAGED, &["damaged"]);
                file[at] ^= flip;
            }
        }
        file.push(0);
        assert_fails(c.load(&file), ARCMIX_ERROR_MODEL_DAMAGED, &["damaged"]);
    }
}

#[test]
fn a_file_of_a_later_format_says_to_upgrade() {
    let (c, mut parts) = (C::new(1), Parts::of(&SPECIMENS[0].file).unwrap());
    // A later release may add keys and tensors that this one can do without.
    parts.description["note"] = "new".into();
    parts.tensors.insert("extra".into(), parts.tensors["class_shares"].clone());
    c.load(&parts.assemble()).unwrap();

    parts.description = serde_json::json!({"format_version": 2, "method": {"kind": "new"}});
    assert_fails(
        c.load(&parts.assemble()),
        ARCMIX_ERROR_MODEL_TOO_NEW,
        &["newer format version 2", "upgrade"],
    );
}

#[test]
fn another_programs_safetensors_file_is_not_a_model() {
    let header = br#"{"__metadata__":{"format":"pt"},"w":{"dtype":"U8","shape":[8],"data_offsets":[0,8]}}"#;
    let file = with_checksum(&[&(header.len() as u64).to_le_bytes()[..], header].concat());
    assert_fails(C::new(1).load(&file), ARCMIX_ERROR_MODEL_DAMAGED, &["not an arcmix model"]);
}

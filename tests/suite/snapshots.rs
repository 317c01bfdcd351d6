//! The IR and the PTX of small programs, kept in `snapshots/`.

use isleta::Compiler;

use crate::support::{read, sources_in};

pub fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn small_programs_keep_their_ir_and_ptx() {
    let compiler = Compiler::new();
    for source in sources_in("tests/programs").into_iter().chain([read("examples/saxpy.clif")]) {
        let name = std::path::Path::new(source.name()).file_stem().unwrap().to_str().unwrap();
        assert_snapshot(&format!("{name}.ir"), &compiler.ir_after(&source, "simplify").unwrap());
        assert_snapshot(&format!("{name}.ptx"), compiler.compile(&source).unwrap().text());
    }
}

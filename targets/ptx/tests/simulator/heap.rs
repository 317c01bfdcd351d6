//! `malloc` and `free`.

use isleta_ptx::sim::{FaultKind, Limits};

use crate::{block_of, launch, module, run};

const EXTERNS: &str = ".extern .func (.param .b64 address) malloc(.param .b64 size); \
                       .extern .func free(.param .b64 address);";

fn malloc(register: &str, size: i64) -> String {
    format!(
        "{{ .param .b64 a; .param .b64 b; st.param.b64 [a], {size}; call (b), malloc, (a); \
         ld.param.b64 {register}, [b]; }}"
    )
}

fn free(address: &str) -> String {
    format!("{{ .param .b64 a; st.param.b64 [a], {address}; call free, (a); }}")
}

/// The fault after line 1 has put 20 bytes at `%d0`.
#[track_caller]
fn fault(body: &str) -> FaultKind {
    let body = format!("{}\n{body}", malloc("%d0", 20));
    launch(&module(EXTERNS, &body), block_of(1), 1, Limits::default()).1.expect("a fault").kind
}

#[test]
fn each_allocation_is_apart_and_aligned_to_16_bytes() {
    let body = format!(
        "{} st.u32 [%d0+16], %t; bar.sync 0; ld.global.u32 %r0, [%d0+16];
         cvt.u32.u64 %r1, %d0; and.b32 %r1, %r1, 31; add.u32 %r0, %r0, %r1; st.u32 [%mine], %r0; {} {}",
        malloc("%d0", 20),
        free("%d0"),
        free("0")
    );
    assert_eq!(run(EXTERNS, &body, 3, 3), [16, 17, 18]);
}

#[test]
fn malloc_gives_zero_at_the_limit_and_free_makes_room() {
    let note = |word: u32| format!("setp.ne.u64 %p0, %d1, 0; @%p0 st.u32 [%out+{}], 1;", 4 * word);
    let steps = [malloc("%d0", 40), malloc("%d1", 17), note(0), malloc("%d1", -1), note(1), free("%d0")];
    let body = steps.concat() + &malloc("%d1", 64) + &note(2);
    let mut limits = Limits::default();
    limits.heap = 64;
    assert_eq!(launch(&module(EXTERNS, &body), block_of(1), 3, limits), (vec![0, 0, 1], None));
}

#[test]
fn an_access_must_be_to_written_bytes_of_a_live_allocation() {
    assert!(matches!(fault("st.u16 [%d0], 1; ld.u32 %r0, [%d0];"), FaultKind::Uninitialized(_)));
    for offset in [-4, 20] {
        let FaultKind::OutOfBounds { nearest, .. } = fault(&format!("st.u32 [%d0+{offset}], 1;")) else { panic!() };
        assert_eq!(nearest, Some(format!("offset {offset} of an allocation, which has 20 bytes")));
    }
    let stale = fault(&format!("{}\n{} st.u32 [%d0+16], 1;", free("%d0"), malloc("%d1", 20)));
    assert!(matches!(stale, FaultKind::UseAfterFree { freed_line: 2, .. }), "{stale}");
}

#[test]
fn only_the_start_of_a_live_allocation_can_be_freed() {
    assert!(matches!(fault(&[free("%d0"), free("%d0")].join("\n")), FaultKind::BadFree { freed_line: Some(2), .. }));
    for body in [free("%out"), format!("add.u64 %d0, %d0, 16; {}", free("%d0"))] {
        assert!(matches!(fault(&body), FaultKind::BadFree { freed_line: None, .. }), "{body}");
    }
}

#[test]
fn a_function_of_another_signature_is_not_the_heaps() {
    let fault = launch(&module(".extern .func free();", "call free;"), block_of(1), 1, Limits::default()).1.unwrap();
    assert_eq!(fault.kind, FaultKind::ExternalCall { name: "free".into() });
}

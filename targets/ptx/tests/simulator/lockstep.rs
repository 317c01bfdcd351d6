//! A launch that gets through in lockstep gives what it gives thread by thread, and no other gets through.

use std::fmt::Write;

use fastrand::Rng;
use isleta_ptx::Launch;
use isleta_ptx::sim::Limits;

use crate::{both_ways, module, unchecked};

const WORDS: usize = 1024;
/// The first has an odd size, so the words of the second are not aligned in the simulator's storage.
const SHARED: &str = ".shared .align 1 .b8 odd[3]; .shared .align 16 .b8 tile[1024];";

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A load into `%r1`, or a store of it. `%r0` is the thread's number in the launch. Mostly it reaches the thread's own bytes.
fn access(rng: &mut Rng) -> String {
    let (space, base, own) = pick(
        rng,
        &[
            (".global", "%out", "%r0"),
            (".shared", "%d1", "%t"),
            ("", "%d2", "%t"),
            ("", "%out", "%r0"),
            (".local", "%d3", "0"),
        ],
    );
    let index = match rng.u8(..12) {
        0 => format!("xor.b32 %r2, {own}, {};", pick(rng, &[1, 5, 32, 64])),
        1 => format!("and.b32 %r2, {own}, {};", pick(rng, &[0, 3, 63])),
        _ => format!("mov.b32 %r2, {own};"),
    };
    let (ty, value, size) = pick(
        rng,
        &[
            ("u8", "%r1", 1),
            ("s16", "%r1", 2),
            ("u32", "%r1", 4),
            ("u32", "%r1", 4),
            ("v2.u32", "{%r1, %r3}", 8),
            ("u64", "%d5", 8),
            ("v4.u32", "{%r3, %r1, %r4, %r5}", 16),
        ],
    );
    let offset = rng.u32(..16 / size) * size + u32::from(rng.u8(..100) == 0);
    let place = format!("{index} mad.wide.u32 %d4, %r2, 16, {base};");
    match rng.u8(..21) {
        0 if space == ".global" => format!("{place} ld.global.nc.{ty} {value}, [%d4+{offset}];"),
        0..=10 => format!("{place} ld{space}.{ty} {value}, [%d4+{offset}];"),
        _ => format!("{place} st{space}.{ty} [%d4+{offset}], {value};"),
    }
}

fn statements(rng: &mut Rng, depth: u32, labels: &mut u32, text: &mut String) {
    for _ in 0..rng.u8(1..6) {
        *labels += 1;
        let (label, limit) = (*labels, rng.u32(..70));
        let test =
            format!("setp.{}.u32 %p1, {}, {limit};", pick(rng, &["lt", "ge", "ne"]), pick(rng, &["%t", "%r0", "%r1"]));
        match rng.u8(..20) {
            0..=7 => *text += &access(rng),
            8 | 9 => {
                *text += "mad.lo.u32 %r1, %r1, 31, %r3; xor.b32 %r3, %r3, %r1; cvt.u32.u64 %r4, %d5; mad.wide.u32 %d5, %r1, %r4, %d5;"
            }
            10..=12 if depth == 0 || rng.u8(..8) == 0 => {
                *text += pick(rng, &["bar.sync 0;", "bar.sync 0;", "bar.red.popc.u32 %r3, 1, %p1;"])
            }
            13 => _ = write!(text, "{test} @%p1 add.u32 %r1, %r1, 7;"),
            14 if depth == 0 || rng.u8(..4) == 0 => {
                *text += pick(
                    rng,
                    &[
                        "shfl.sync.bfly.b32 %r1, %r1, 3, 31, -1;",
                        "shfl.sync.down.b32 %r3|%p1, %r1, 2, 0x181f, -1;",
                        "vote.sync.ballot.b32 %r3, %p1, -1;",
                        "redux.sync.add.u32 %r1, %r1, -1;",
                    ],
                )
            }
            15 if rng.bool() => _ = write!(text, "{test} @%p1 exit;"),
            16 | 17 if depth < 2 => {
                _ = write!(text, "{test} @%p1 bra skip{label};");
                statements(rng, depth + 1, labels, text);
                _ = write!(text, "skip{label}:");
            }
            18 if depth < 2 => {
                let trips = format!("%r{}", 6 + depth);
                _ = write!(text, "and.b32 {trips}, {}, 3; again{label}:", pick(rng, &["%t", "2"]));
                statements(rng, depth + 1, labels, text);
                _ = write!(text, "sub.u32 {trips}, {trips}, 1; setp.ge.s32 %p2, {trips}, 0; @%p2 bra again{label};");
            }
            _ => *text += "add.u32 %r5, %r5, %r1;",
        }
        text.push('\n');
    }
}

#[test]
fn random_kernels_end_alike() {
    let (mut through, mut faulted) = (0, 0);
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut body = ".local .align 16 .b8 own[32]; mov.u64 %d3, own; mov.u64 %d1, tile; cvta.shared.u64 %d2, tile;
            mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r0, %r1, %t; mad.lo.u32 %r1, %r0, 0x9e3779b9, 1;
            mad.wide.u32 %d4, %t, 16, %d1; st.shared.v4.u32 [%d4], {%r1, %t, %r0, %r1}; st.local.v4.u32 [%d3], {%t, %t, %r1, 9};
            bar.sync 0;"
            .to_owned();
        let mut labels = 0;
        (0..3).for_each(|_| statements(rng, 0, &mut labels, &mut body));
        body += "mad.wide.u32 %d4, %r0, 16, %out; xor.b32 %r3, %r3, %r5; st.global.v2.u32 [%d4], {%r1, %r3};";
        let launch = Launch::new([rng.u32(1..=4), 1, 1], [pick(rng, &[16, 40, 64, 64]), 1, 1]);
        let limits = if rng.u8(..4) == 0 { unchecked() } else { Limits::default() };
        let ((_, fault), is_through) =
            both_ways(&module(if rng.bool() { SHARED } else { &SHARED[29..] }, &body), launch, WORDS, limits);
        through += usize::from(is_through);
        faulted += usize::from(fault.is_some());
    }
    assert!(through > 500 && faulted > 200, "{through} got through, and {faulted} faulted");
}

#[test]
fn what_a_barrier_orders_gets_through_and_the_rest_does_not() {
    let neighbour = "xor.b64 %d1, %mine, 4; ld.global.u32 %r1, [%d1];";
    let other_block = "mov.u32 %r2, %ctaid.x; mad.wide.u32 %mine, %r2, 256, %mine; xor.b64 %d1, %mine, 256; ld.global.u32 %r1, [%d1];";
    for (blocks, body, expected) in [
        (
            1,
            format!("st.global.u32 [%mine], %t; bar.sync 0; {neighbour} bar.sync 0; st.global.u32 [%mine], %r1;"),
            true,
        ),
        (1, format!("st.global.u32 [%mine], %t; {neighbour}"), false),
        (1, format!("{neighbour} st.global.u32 [%mine], 1;"), false),
        (2, format!("{other_block} bar.sync 0; st.global.u32 [%mine], 1;"), false),
    ] {
        let ((_, fault), is_through) =
            both_ways(&module("", &body), Launch::new([blocks, 1, 1], [64, 1, 1]), WORDS, Limits::default());
        assert_eq!((is_through, fault.is_none()), (expected, expected), "{body}: {fault:?}");
    }
}

/// Without a limit on steps, each of these would keep lockstep busy for ever.
#[test]
fn a_wait_for_a_plain_store_ends() {
    let mut limits = unchecked();
    limits.steps = u64::MAX;
    for (blocks, setter) in [
        (1, "setp.eq.u32 %p1, %t, 0;"),
        (64, "mov.u32 %r2, %ctaid.x; setp.eq.u32 %p1, %r2, 1; setp.eq.u32 %p2, %r2, 0; @%p2 exit;"),
    ] {
        let body = format!(
            "{setter} @%p1 bra raise; again: ld.global.u32 %r1, [%out]; setp.eq.u32 %p2, %r1, 0; @%p2 bra again; exit;
             raise: st.global.u32 [%out], 1;"
        );
        assert_eq!(
            both_ways(&module("", &body), Launch::new([blocks, 1, 1], [32, 1, 1]), 1, limits),
            ((vec![1], None), false)
        );
    }
}

#[test]
fn it_keeps_within_the_limit_on_memory() {
    let text = module("", ".local .b8 own[1000]; st.local.u8 [own], 1;");
    let mut limits = Limits::default();
    assert!(both_ways(&text, Launch::new([1; 3], [64, 1, 1]), 1, limits).1);
    limits.memory = 100_000;
    assert_eq!(both_ways(&text, Launch::new([1; 3], [64, 1, 1]), 1, limits), ((vec![0], None), false));
}

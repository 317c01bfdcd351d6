//! The parts of the GPU benchmark, on the simulator and against the stand-in driver. This says nothing about a GPU.

#[path = "../../benches/gpu/launch.rs"]
mod launch;
#[path = "../../benches/gpu/overhead.rs"]
mod overhead;
#[path = "../../benches/gpu/race.rs"]
mod race;
#[path = "../../benches/support/mod.rs"]
mod support;

use isleta::{Argument, Launch, Ptx};
use launch::read_work;
use race::Race;
use sha2::{Digest, Sha256};
use support::{Outcome, median};

#[test]
fn arguments_are_those_that_the_yardstick_makes() {
    let source = "// check: grid=1 block=1 args=\n// time: grid=4,2 block=64 args=i64:-5 f32:2.5 i8[9]:bits \
        i16[9]:below(50) i32[9]:steps(7) i64[9]:bits f32[9]:signed f64[9]:positive f32[9]:zeros f64:0.25";
    let work = read_work(source, "time").unwrap();
    assert_eq!(work.launch, Launch::new([4, 2, 1], [64, 1, 1]));
    // The digest of what its `launch.py` gives for this line.
    let digest = Sha256::digest(work.arguments.iter().map(Argument::bytes).collect::<Vec<_>>().concat());
    assert_eq!(format!("{digest:x}"), "6b870f10b7941011ca7aaa42bd2ae84e84d6092c9faee1c5205fbe5365e62261");
    let narrow = "// time: grid=1 block=1 args=f16[99]:signed bf16[99]:signed f16[9]:small(3) i8[9]:small(8)";
    let arguments = read_work(narrow, "time").unwrap().arguments;
    let digest = Sha256::digest(arguments.iter().map(Argument::bytes).collect::<Vec<_>>().concat());
    assert_eq!(format!("{digest:x}"), "62d7ae29c094bccbf39f3fc5cb121cf4eb2377b1371749ae5c5ca650c6b7d8d1");
    let error = read_work("// time: grid=1 block=1 args=i32[4]:below(0)", "time").err().unwrap();
    assert_eq!(error.to_string(), "cannot read `i32[4]:below(0)`");
}

#[test]
fn an_inexact_kernel_may_differ_only_in_its_last_bits() {
    let outputs = |last: f32| [[1.0, 2.0, last].map(f32::to_le_bytes).concat()];
    let (marked, unmarked) = (launch::is_inexact("// time: \n// inexact\n"), launch::is_inexact("// time: \n"));
    race::agree(&outputs(3.000_001), &outputs(3.0), marked).unwrap();
    for (last, is_inexact) in [(3.000_001, unmarked), (3.01, marked), (f32::NAN, marked)] {
        let error = race::agree(&outputs(last), &outputs(3.0), is_inexact).unwrap_err();
        assert!(error.to_string().ends_with("of argument 0"), "{error}");
    }
}

/// The digest of the buffers that a kernel leaves after its `// check:` launch.
fn digest_after_check(name: &str) -> String {
    let file = |extension| crate::support::read(format!("{}/{name}.{extension}", support::YARDSTICK));
    let twin = file("cu");
    let mut work = read_work(twin.text(), "check").unwrap();
    let words = twin.text().split_once(" args=").unwrap().1.split_whitespace();
    let args = work.arguments.iter_mut().zip(words).map(|(argument, word)| match (argument, word.split_once(':')) {
        (Argument::Buffer(bytes), _) => bytes.into(),
        (_, Some(("i32", number))) => number.parse::<i32>().unwrap().into(),
        (_, Some(("i64", number))) => number.parse::<i64>().unwrap().into(),
        (_, Some(("f32", number))) => number.parse::<f32>().unwrap().into(),
        _ => panic!("cannot pass `{word}`"),
    });
    let ptx = isleta::Compiler::new().compile(&file("clif")).unwrap();
    ptx.load(&crate::support::device()).unwrap().launch(name, &work.launch, args).unwrap();
    let buffers = work.arguments.iter().filter(|argument| matches!(argument, Argument::Buffer(_)));
    format!("{:x}", Sha256::digest(buffers.map(Argument::bytes).collect::<Vec<_>>().concat()))
}

#[test]
fn each_kernel_of_the_yardstick_leaves_the_expected_bytes() {
    let expected = crate::support::read(format!("{}/expected.json", support::YARDSTICK));
    let expected: std::collections::BTreeMap<String, String> = serde_json::from_str(expected.text()).unwrap();
    assert_eq!(expected.len(), 24);
    for (name, digest) in expected {
        assert_eq!(digest_after_check(&name), digest, "{name}");
    }
}

fn race_on_stand_in() {
    let stream = isleta_ptx::cuda::first_gpu().unwrap();
    let ptx = |(adds, takes): (i32, f32)| {
        Ptx::from_text(format!(
            "// takes {takes}\n.version 7.8\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 p, .param .u32 n) {{
            .reg .b64 %p; ld.param.u64 %p, [p]; red.global.add.u32 [%p], {adds}; }}"
        ))
    };
    let race = |sides: [_; 2], arguments| {
        let work = read_work(&format!("// time: grid=1 block=1 args={arguments}"), "time").unwrap();
        Race::new(&stream, "k", &sides.map(ptx), &work)
    };
    let mut fair = race([(1, 2.0), (1, 3.0)], "i32[2]:steps(5) i32:2").unwrap();
    assert_eq!(fair.time().unwrap(), [2.0, 3.0], "each side is charged its own launches, and no copies");
    assert_eq!(
        fair.agreed_outputs(false).unwrap(),
        [vec![1, 0, 0, 0, 5, 0, 0, 0], vec![]],
        "each launch starts afresh"
    );

    let error = race([(1, 2.0), (257, 3.0)], "i32[2]:zeros i32:2").unwrap().agreed_outputs(false).unwrap_err();
    assert_eq!(error.to_string(), "the outputs differ at byte 1 of argument 0");
    let error = race([(1, 2.0); 2], "i32[2]:zeros").err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(isleta::LaunchError::ArgumentCount { expected: 2, given: 1 })));
}

#[test]
#[cfg(target_os = "linux")]
fn outputs_are_compared_and_launches_timed() {
    crate::stand_in::with_stand_in(90, race_on_stand_in);
}

#[test]
#[cfg(target_os = "linux")]
fn the_cost_of_a_launch_is_measured_on_both_sides() {
    crate::stand_in::with_stand_in(90, || {
        overhead::microseconds(&isleta_ptx::cuda::first_gpu().unwrap(), 2).unwrap();
        let launches = crate::stand_in::take_file("calls");
        let functions = launches.lines().filter_map(|line| line.strip_prefix("cuLaunchKernel ")?.split(' ').next());
        let functions: Vec<_> = functions.collect();
        assert!(functions[0] == functions[1] && functions[1] != functions[2] && functions[2] == functions[3]);
    });
}

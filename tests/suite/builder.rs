//! Modules that are built in the IR run, and mistakes in building them are errors.

use isleta::builder::{Body, Linkage, ModuleBuilder, Operand, Space, Type, Value};
use isleta::{Compiler, Device, ErrorKind, Launch, Pointer, Ptx, Rules, Source};

/// Its IR text must give the same PTX, or an error at the same line.
fn compile(module: &ModuleBuilder) -> Result<Ptx, isleta::Error> {
    let compiler = Compiler::new();
    let compiled = compiler.compile_built(module);
    let from_text = module.finish().and_then(|text| compiler.compile(&text));
    let place = |error: &isleta::Error| error.to_string().lines().nth(1).map(str::to_owned);
    assert_eq!(compiled.as_ref().map_err(place), from_text.as_ref().map_err(place));
    compiled
}

/// A module whose kernel `k` takes one pointer.
fn with_kernel(mut module: ModuleBuilder, build: impl FnOnce(&mut Body<'_>, Value)) -> ModuleBuilder {
    let kernel = module.declare("k", Linkage::Kernel, &[Type::pointer(Space::Global)], &[]);
    let mut body = module.define(kernel);
    let pointer = body.params(body.entry())[0];
    build(&mut body, pointer);
    body.ret(&[]);
    module
}

fn run(module: &ModuleBuilder, words: &[u32]) -> Vec<u32> {
    let mut words = words.to_vec();
    let ptx = compile(module).unwrap_or_else(|error| panic!("{error}"));
    ptx.load(&Device::simulator()).unwrap().launch("k", &Launch::SINGLE_THREAD, [(&mut words).into()]).unwrap();
    words
}

#[track_caller]
fn assert_refused(module: &ModuleBuilder, message: &str) {
    let error = compile(module).expect_err(message);
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(message), "{error}");
}

#[test]
fn an_aggregate_goes_through_a_call_a_slot_and_the_heap() {
    let mut module = ModuleBuilder::new();
    let row = module.array(Type::I32, 2);
    let record = module.structure(&[Type::I8, row]);
    assert_eq!(module.array(Type::I32, 2), row);
    let wrap = module.declare("wrap", Linkage::Internal, &[row], &[record]);
    let mut body = module.define(wrap);
    let (given, blank) = (body.params(body.entry())[0], body.undef(record));
    let wrapped = body.insert(blank, 1, given);
    body.ret(&[wrapped]);
    let module = with_kernel(module, |body, buffer| {
        let (words, slot, heap) = (body.load(row, buffer), body.slot(record), body.alloc(record));
        let wrapped = body.call(wrap, &[words])[0];
        body.store(slot, wrapped);
        body.remem();
        let one = body.iconst(Type::I64, 1);
        let (from, to) = (body.lea(record, slot, one), body.lea(record, heap, one));
        let words = body.load(row, from);
        body.store(to, words);
        body.remem();
        let second = body.lea(row, to, one);
        let second = body.load(Type::I32, second);
        body.free(heap);
        body.store(buffer, second);
    });
    assert_eq!(run(&module, &[5, 6]), [6, 6]);
}

#[test]
fn a_loop_sums_constant_data() {
    let mut module = ModuleBuilder::new();
    let table = module.constant("table", &[1, 0, 0, 0, 20, 0, 0, 0, 44, 1, 0, 0], 4);
    let module = with_kernel(module, |body, buffer| {
        let (head, done) = (body.block(&[Type::I32, Type::I32]), body.block(&[]));
        let (count, table) = (body.load(Type::I32, buffer), body.pointer_to(table));
        let (zero, one) = (body.iconst(Type::I32, 0), body.iconst(Type::I32, 1));
        body.jump(head, &[zero, zero]);
        body.switch_to(head);
        let [index, sum] = body.params(head)[..] else { panic!("two parameters") };
        let wide = body.op(Type::I64, "uextend", &[index.into()]);
        let element = body.lea(Type::I32, table, wide);
        let element = body.load(Type::I32, element);
        let sum = body.op(Type::I32, "iadd", &[sum.into(), element.into()]);
        let next = body.op(Type::I32, "iadd", &[index.into(), one.into()]);
        let more = body.op(Type::PRED, "itest", &[Operand::Word("UnsignedLessThan"), next.into(), count.into()]);
        body.branch(more, (head, &[next, sum]), (done, &[]));
        body.switch_to(done);
        body.store(buffer, sum);
    });
    assert_eq!((run(&module, &[2]), run(&module, &[3])), (vec![21], vec![321]));
}

#[test]
fn a_switch_chooses_between_data_and_a_trap() {
    let mut module = ModuleBuilder::new();
    let (tile, counter) = (module.shared("tile", 4, 4), module.global("counter", 4, 4));
    let module = with_kernel(module, |body, buffer| {
        let (done, fail) = (body.block(&[Type::I32]), body.block(&[]));
        let (index, tile, counter) = (body.load(Type::I32, buffer), body.pointer_to(tile), body.pointer_to(counter));
        let seven = body.iconst(Type::I32, 7);
        body.store(tile, seven);
        body.effect("gpu_barrier", &[]);
        let (shared, global) = (body.load(Type::I32, tile), body.load(Type::I32, counter));
        body.switch(index, &[(done, &[shared]), (done, &[global]), (fail, &[])]);
        body.switch_to(fail);
        body.effect("trap", &[Operand::Word("user1")]);
        body.unreachable();
        body.switch_to(done);
        body.store(buffer, body.params(done)[0]);
    });
    assert_eq!((run(&module, &[0]), run(&module, &[1])), (vec![7], vec![0]));
}

#[test]
fn the_promises_of_a_buffer_are_used() {
    let mut module = ModuleBuilder::new();
    let buffer = Type::buffer(Pointer { noalias: true, readonly: false, align: 4 });
    let kernel = module.declare("k", Linkage::Kernel, &[buffer, buffer], &[]);
    let mut body = module.define(kernel);
    let params = body.params(body.entry());
    let word = body.op(Type::I32, "load", &[Operand::Flags(&[]), params[0].into()]);
    body.effect("store", &[Operand::Flags(&["aligned", "notrap"]), params[1].into(), word.into()]);
    body.ret(&[]);
    assert!(compile(&module).unwrap().text().contains("ld.global.nc.b32"));
}

#[test]
fn the_compiler_reports_mistakes_in_a_body() {
    let refused = |message, build: fn(&mut Body<'_>, Value)| {
        let mut module = ModuleBuilder::new();
        module.structure(&[Type::I8]);
        module.global("g", 4, 4);
        module.declare("elsewhere", Linkage::External, &[], &[]);
        let earlier = module.declare("earlier", Linkage::Visible, &[], &[]);
        module.define(earlier).ret(&[]);
        let module = with_kernel(module, build);
        assert_refused(&module, message);
        assert_refused(&module, "--> built.ir:1");
    };
    refused("operand 1 of `trap` must be a word", |body, p| body.effect("trap", &[p.into()]));
    refused("`free` takes 1 operands, not 0", |body, _| body.effect("free", &[]));
    refused("did you mean `iadd`?", |body, p| _ = body.op(Type::I64, "iad", &[p.into(), p.into()]));
    refused("`lea` is", |body, p| _ = body.lea(Type::I8, p, p));
    refused("out of range", |body, _| _ = body.iconst(Type::I8, 256));
    refused("does not end", |body, _| _ = [body.block(&[]), body.block(&[])]);
    refused("this follows the end of its block", |body, _| body.ret(&[]));
    let mut module = ModuleBuilder::new();
    module.declare("f", Linkage::Visible, &[], &[]);
    assert_refused(&module, "needs blocks");
}

#[test]
fn a_malformed_declaration_is_refused() {
    let refused = |message, build: fn(&mut ModuleBuilder)| {
        let mut module = ModuleBuilder::new();
        build(&mut module);
        assert_refused(&module, message);
    };
    refused("a power of two", |module| _ = module.aligned_structure(&[Type::I8], 3));
    refused("can only hold numbers", |module| _ = module.array(Type::PRED, 2));
    refused("has no bytes", |module| _ = module.constant("empty", &[], 1));
    refused("is external", |module| {
        let function = module.declare("f", Linkage::External, &[], &[]);
        module.define(function).ret(&[]);
    });
}

#[test]
fn an_operation_may_be_one_of_the_users_rules() {
    let rules = "(op twice () (i32) i32 (means (bvadd a a)))
        (rule lower_twice (legalize (twice x)) (iadd $I32 x x))";
    let compiler = Compiler::with_rules(Rules::with_files(&[Source::new("my.isle", rules)]).unwrap());
    let module = with_kernel(ModuleBuilder::new(), |body, buffer| {
        let word = body.load(Type::I32, buffer);
        let word = body.op(Type::I32, "twice", &[word.into()]);
        body.store(buffer, word);
    });
    let mut words = vec![21];
    let mut executable = compiler.compile_built(&module).unwrap().load(&Device::simulator()).unwrap();
    executable.launch("k", &Launch::SINGLE_THREAD, [(&mut words).into()]).unwrap();
    assert_eq!(words, [42]);
    assert_refused(&module, "unknown operation `twice`");
}

#[test]
fn a_name_never_becomes_syntax() {
    for name in ["", "a b", "f() ;", "f()\nexternal %g", "$0", "a|b", "a, b", "%f"] {
        let mut module = ModuleBuilder::new();
        module.declare(name, Linkage::External, &[], &[]);
        assert_refused(&module, "is not a name");
        let mut module = ModuleBuilder::new();
        module.shared(name, 4, 4);
        assert_refused(&module, "is not a name");
        assert_refused(&with_kernel(ModuleBuilder::new(), |body, _| body.effect(name, &[])), "is not a word");
        for operand in [Operand::Word(name), Operand::Flags(&[name])] {
            let module = with_kernel(ModuleBuilder::new(), |body, _| body.effect("trap", &[operand]));
            assert_refused(&module, "is not a word");
        }
    }
    assert_refused(&with_kernel(ModuleBuilder::new(), |body, _| body.effect("return", &[])), "not an operation");
}

#[test]
fn a_handle_only_serves_where_it_was_made() {
    let (mut other, mut made) = (ModuleBuilder::new(), None);
    let (ty, data) = (other.structure(&[]), other.global("g", 4, 4));
    let function = other.declare("f", Linkage::External, &[], &[]);
    with_kernel(other, |body, pointer| made = Some((body.entry(), pointer)));
    let (block, value) = made.unwrap();
    let refused = |message, build: &dyn Fn(&mut Body<'_>)| {
        assert_refused(&with_kernel(ModuleBuilder::new(), |body, _| build(body)), message);
    };
    refused("a type of another module", &|body| _ = body.undef(ty));
    refused("data of another module", &|body| _ = body.pointer_to(data));
    refused("a function of another module", &|body| _ = body.call(function, &[]));
    refused("a value of another function", &|body| body.free(value));
    refused("a block of another function", &|body| body.switch_to(block));
    refused("a block of another function", &|body| body.jump(block, &[]));
    let mut module = ModuleBuilder::new();
    module.define(function).ret(&[]);
    assert_refused(&module, "a function of another module");
    let mut module = ModuleBuilder::new();
    let twice = module.declare("f", Linkage::Visible, &[], &[]);
    (0..2).for_each(|_| module.define(twice).ret(&[]));
    assert_refused(&module, "defined twice");
}

#[test]
fn memory_can_be_asked_for_by_its_size() {
    let module = with_kernel(ModuleBuilder::new(), |body, buffer| {
        let (size, one) = (body.load(Type::I64, buffer), body.iconst(Type::I64, 1));
        let (slot, heap) = (body.mslot(8, 4), body.malloc(size));
        let [given, kept] = [buffer, heap].map(|start| body.lea(Type::I64, start, one));
        for (from, to) in [(given, kept), (kept, buffer)] {
            let word = body.load(Type::I32, from);
            body.store(slot, word);
            body.remem();
            let word = body.load(Type::I32, slot);
            body.store(to, word);
        }
        body.free(heap);
    });
    assert_eq!(run(&module, &[12, 0, 7]), [7, 0, 7]);
}

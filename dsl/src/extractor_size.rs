//! Bounds what extractors expand to, before cranelift-isle expands them: a few lines can double a pattern many times.

use cranelift_isle::ast::{Def, Extractor, Pattern};
use cranelift_isle::lexer::Pos;
use rustc_hash::FxHashMap;

use crate::declarations::Declarations;

const MAX_NODES: usize = 2000;
const MAX_DEPTH: usize = 100;

/// The first extractor that is recursive or too large, since others follow from it, or else the rules that are.
pub(crate) fn find_oversized(declared: &Declarations) -> Vec<Pos> {
    let all = || {
        declared.defs.iter().filter_map(|def| if let Def::Extractor(extractor) = def { Some(extractor) } else { None })
    };
    let extractors: FxHashMap<_, _> = all().map(|extractor| (extractor.term.0.as_str(), extractor)).collect();
    let is_oversized = |pattern| Sizer { extractors: &extractors, visits: 0 }.size(pattern, &[], 0).is_none();
    let in_extractors: Vec<_> =
        all().filter(|extractor| is_oversized(&extractor.template)).map(|extractor| extractor.pos).take(1).collect();
    if !in_extractors.is_empty() {
        return in_extractors;
    }
    let rules = declared.rules.iter().map(|rule| &rule.ast);
    rules
        .filter(|rule| is_oversized(&rule.pattern) || rule.iflets.iter().any(|guard| is_oversized(&guard.pattern)))
        .map(|rule| rule.pos)
        .collect()
}

struct Sizer<'a> {
    extractors: &'a FxHashMap<&'a str, &'a Extractor>,
    visits: usize,
}

impl Sizer<'_> {
    /// `arguments` are the sizes of the patterns that an enclosing extractor was given.
    fn size(&mut self, pattern: &Pattern, arguments: &[(&str, usize)], depth: usize) -> Option<usize> {
        self.visits += 1;
        if self.visits > MAX_NODES || depth > MAX_DEPTH {
            return None;
        }
        let (parts, extractor) = match pattern {
            Pattern::Var { var, .. } => {
                return Some(arguments.iter().find(|entry| entry.0 == var.0).map_or(1, |entry| entry.1));
            }
            Pattern::BindPattern { subpat, .. } => (std::slice::from_ref(&**subpat), None),
            Pattern::And { subpats, .. } => (&subpats[..], None),
            Pattern::Term { sym, args, .. } => (&args[..], self.extractors.get(sym.0.as_str())),
            _ => return Some(1),
        };
        let sizes = parts.iter().map(|part| self.size(part, arguments, depth + 1)).collect::<Option<Vec<_>>>()?;
        let size = match extractor {
            Some(extractor) => {
                let given: Vec<_> = extractor.args.iter().map(|name| name.0.as_str()).zip(sizes).collect();
                self.size(&extractor.template, &given, depth + 1)?
            }
            None => 1 + sizes.iter().sum::<usize>(),
        };
        (size <= MAX_NODES).then_some(size)
    }
}

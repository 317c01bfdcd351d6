//! The variables that a rule binds, and which of them it reads.

use cranelift_isle::ast::{Expr, Extractor, Ident, Pattern, Rule};

pub(crate) struct Variable<'a> {
    /// Where it is bound.
    pub name: &'a Ident,
    /// It appears again, which in a pattern is a test.
    pub is_used: bool,
}

pub(crate) fn variables_of_rule(rule: &Rule) -> Vec<Variable<'_>> {
    let mut scope = Scope::default();
    scope.pattern(&rule.pattern);
    for guard in &rule.iflets {
        scope.expr(&guard.expr);
        scope.pattern(&guard.pattern);
    }
    scope.expr(&rule.expr);
    scope.all
}

pub(crate) fn arguments_of_extractor(extractor: &Extractor) -> Vec<Variable<'_>> {
    let mut scope = Scope::default();
    extractor.args.iter().for_each(|name| scope.bind(name));
    scope.pattern(&extractor.template);
    scope.all.truncate(extractor.args.len());
    scope.all
}

/// A segment of a list has dots after its name.
fn stem(name: &Ident) -> &str {
    name.0.trim_end_matches("...")
}

#[derive(Default)]
struct Scope<'a> {
    all: Vec<Variable<'a>>,
    /// Indices into `all`, the innermost last.
    visible: Vec<usize>,
}

impl<'a> Scope<'a> {
    fn bind(&mut self, name: &'a Ident) {
        self.visible.push(self.all.len());
        self.all.push(Variable { name, is_used: false });
    }

    /// Whether there is such a variable.
    fn read(&mut self, name: &Ident) -> bool {
        let found = self.visible.iter().rfind(|&&index| stem(self.all[index].name) == stem(name));
        found.map(|&index| self.all[index].is_used = true).is_some()
    }

    fn pattern(&mut self, pattern: &'a Pattern) {
        if let Pattern::Var { var, .. } | Pattern::BindPattern { var, .. } = pattern
            && !self.read(var)
        {
            self.bind(var);
        }
        match pattern {
            Pattern::BindPattern { subpat, .. } => self.pattern(subpat),
            Pattern::Term { args: parts, .. } | Pattern::And { subpats: parts, .. } => {
                parts.iter().for_each(|part| self.pattern(part));
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Var { name, .. } => _ = self.read(name),
            Expr::Term { args, .. } => args.iter().for_each(|argument| self.expr(argument)),
            Expr::Let { defs, body, .. } => {
                let outer = self.visible.len();
                for def in defs {
                    self.expr(&def.val);
                    self.bind(&def.var);
                }
                self.expr(body);
                self.visible.truncate(outer);
            }
            _ => {}
        }
    }
}

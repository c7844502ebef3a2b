//! Compiles the CEL expressions of one rule.

use expr::cel::{Env, Expect, Outline, Outliner, Program};

use super::{Predicate, ROOTS, RuleCel};
use crate::language::{access::Access, compiler::Compiler, invalid::Invalid};

/// Compiles the expressions of one rule.
pub(crate) struct CelCompiler {
    env: Env,

    outliner: Outliner,
    pub cel: RuleCel,
}

impl CelCompiler {
    pub fn new(c: &mut Compiler, variables: &[api::CelVariable]) -> Result<Self, Invalid> {
        let mut env = Env::new(&ROOTS);
        env.namespaced(c.namespaced);
        if let Some(declare) = c.library {
            declare(&mut env).map_err(|error| c.malformed(error))?;
        }
        let variable_fields = c.each("variables", variables, |c, variable| {
            c.at("expression", |c| {
                env.variable(&variable.name, &variable.expression)
                    .map_err(|error| c.malformed(error))
            })?;
            // An API server refuses the name even in a variable that nothing reads.
            if variable.expression.contains("cluster")
                && let Ok(program) = env.compile(&variable.expression, Expect::Any)
            {
                let mut roots = program.references().into_iter();
                c.needs.cluster |=
                    roots.any(|it| it.path.first().is_some_and(|it| it == "cluster"));
            }
            Ok(c.field())
        })?;
        let variables = env.variables().clone();
        let outliner = Outliner::new(&variables);
        note_lookups(c, &outliner.of_variables());
        let cel =
            RuleCel { variables, variable_fields, privilege: c.privilege, ..RuleCel::default() };
        Ok(Self { cel, env, outliner })
    }

    pub fn program(
        &self,
        c: &mut Compiler,
        field: &str,
        source: &str,
        expect: Expect,
    ) -> Result<Program, Invalid> {
        let program =
            c.at(field, |c| self.env.compile(source, expect).map_err(|error| c.malformed(error)))?;
        c.read_program(&program);
        note_lookups(c, &self.outliner.outline(&program));
        Ok(program)
    }

    /// Tells which objects the rule's expressions give or generate.
    pub fn outliner(&self) -> Outliner {
        Outliner::new(self.env.variables())
    }

    /// Compiles the `expression` of the field at hand.
    pub fn predicate(&self, c: &mut Compiler, source: &str) -> Result<Predicate, Invalid> {
        let program = self.program(c, "expression", source, Expect::Bool)?;
        Ok(Predicate { field: c.condition(), program })
    }

    pub fn conditions(
        &self,
        c: &mut Compiler,
        field: &str,
        sources: &[api::MatchCondition],
    ) -> Result<Vec<Predicate>, Invalid> {
        c.each(field, sources, |c, source| self.predicate(c, &source.expression))
    }

    /// Sets the conditions under which the rule applies.
    pub fn gate(
        &mut self,
        c: &mut Compiler,
        field: &str,
        sources: &[api::MatchCondition],
    ) -> Result<(), Invalid> {
        self.cel.conditions = self.conditions(c, field, sources)?;
        Ok(())
    }

    pub fn annotate(
        &mut self,
        c: &mut Compiler,
        sources: &[api::AuditAnnotation],
    ) -> Result<(), Invalid> {
        self.cel.annotations = c.each("auditAnnotations", sources, |c, source| {
            Ok((
                source.key.clone(),
                self.program(c, "valueExpression", &source.value_expression, Expect::Any)?,
            ))
        })?;
        Ok(())
    }
}

fn note_lookups(c: &mut Compiler, outline: &Outline) {
    c.declare_need(|it| it.reads.extend(outline.read.iter().filter_map(Access::source_of)));
    outline.namespaces.iter().for_each(|it| c.read_namespace(it));
}

//! The expressions in a policy's text.

use expr::JmesPath;
use serde_json::Value;

use super::{
    Reader,
    flow::{Flow, HOLE},
};

impl Reader {
    pub(super) fn cel(&mut self, source: &str, scope: &Flow) -> Flow {
        expr::cel::gist(source).map(|gist| self.follow(&gist, scope)).unwrap_or_default()
    }

    /// Against `root`, or else against the variables.
    pub(super) fn jmespath(&mut self, source: &str, root: Option<Flow>, scope: &Flow) -> Flow {
        let (source, holes) = self.fill(source, scope);
        let scope = scope.clone().with(HOLE, holes);
        // A hole in backticks must be JSON.
        let source = source.replace(&format!("`{HOLE}`"), &format!("'{HOLE}'"));
        let Ok(path) = JmesPath::compile(&source) else { return scope.field(HOLE) };
        let root = root.unwrap_or_else(|| scope.clone());
        self.follow(&path.gist(), &scope.with("@", root))
    }

    /// Puts a [`HOLE`] in place of each outermost `{{ }}` variable, and follows those.
    pub(super) fn fill(&mut self, text: &str, scope: &Flow) -> (String, Flow) {
        let mut filled = String::new();
        let mut flows = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("{{") {
            let mut depth = 2_usize;
            let end = after.find(|c| {
                depth = depth + usize::from(c == '{') - usize::from(c == '}');
                depth == 0
            });
            let Some((inside, after)) = end.and_then(|end| after.split_at_checked(end + 1)) else {
                break;
            };
            if let Some(inside) =
                inside.strip_suffix("}}").filter(|it| it.matches("{{").count() < 16)
            {
                flows.push(self.jmespath(inside.trim_start_matches('-').trim(), None, scope));
            }
            filled.extend([before, HOLE]);
            rest = after;
        }
        (filled + rest, Flow::union(flows))
    }

    pub(super) fn template(&mut self, value: &Value, scope: &Flow) -> Flow {
        match value {
            Value::String(text) if text.contains("{{") => match self.fill(text, scope) {
                (filled, flow) if filled.trim() == HOLE => flow,
                (filled, flow) => Flow::union([
                    flow.computed(),
                    Flow::constant(&filled.replace(HOLE, "*").into()),
                ]),
            },
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|it| self.template(it, scope)).collect();
                Flow::union(items).wrapped()
            }
            constant => Flow::constant(constant),
        }
    }
}

//! Users who may edit an object but not delete it, and write marks on it to have that done.

use policy_model::object;
use serde_json::{Value, json};

use crate::{World, store::at};

const MARKS: &str = "kanon.io/generated";

#[derive(Clone, Copy, Debug)]
enum Forgery {
    /// Marks that the controller once wrote on an object of this name.
    Replayed,
    /// Marks of any object, made to fit this one and to say that the rule made it.
    Edited,
    /// The same in the first format.
    Unsealed,
    KyvernosLabels,
}

impl World {
    pub fn forge(&mut self, tenant: &'static str) {
        let names = self.store.within("ConfigMap", tenant).map(|it| object::name(it).to_owned());
        let names: Vec<_> = names.filter(|it| self.witness.is_users(tenant, it)).collect();
        let forgery = self.pick(&[
            Forgery::Replayed,
            Forgery::Replayed,
            Forgery::Edited,
            Forgery::Unsealed,
            Forgery::KyvernosLabels,
        ]);
        let Some(name) = self.pick_from(&names) else { return };
        let fits = |it: &&Value| {
            it["namespace"] == tenant
                && (it["name"] == name || !matches!(forgery, Forgery::Replayed))
        };
        let models: Vec<_> = self.marks.iter().filter(fits).cloned().collect();
        let Some(mut model) = self.pick_from(&models) else { return };

        let mut marks: Value =
            serde_json::from_str(model["annotations"][MARKS].as_str().unwrap()).unwrap();
        marks["object"]["name"] = name.as_str().into();
        marks.as_object_mut().unwrap().retain(|it, _| it != "preexisting" && it != "orphaned");
        match forgery {
            Forgery::Replayed => {}
            Forgery::Edited => model["annotations"][MARKS] = marks.to_string().into(),
            Forgery::Unsealed => model["annotations"] = json!({ MARKS: marks.to_string() }),
            Forgery::KyvernosLabels => model["annotations"] = json!({}),
        }
        let mut object = self.store.objects[&at("ConfigMap", tenant, &name)].clone();
        for field in ["labels", "annotations"] {
            object["metadata"][field] = model[field].take();
        }
        let manager = self.pick(&["user", "kanon", "background-controller"]);
        self.note("forge", (tenant, &name, forgery, manager));
        self.witness.saw_forgery(tenant, &name);
        self.store.put(object, manager);
        self.show(tenant, &name);
    }

    fn pick_from<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        let places: Vec<_> = (0..choices.len()).collect();
        (!choices.is_empty()).then(|| choices[self.pick(&places)].clone())
    }
}

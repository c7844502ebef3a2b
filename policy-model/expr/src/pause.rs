//! Lets whoever runs an evaluation hold it up now and then, so that others get their turn.

use std::cell::Cell;

type Hook = Box<dyn FnMut()>;

thread_local! {
    static HOOK: Cell<Option<Hook>> = const { Cell::new(None) };
}

/// Evaluates on this thread, and calls `hook` at each [`pause`].
pub fn with_pauses<T>(hook: impl FnMut() + 'static, evaluate: impl FnOnce() -> T) -> T {
    struct Restore(Option<Hook>);
    impl Drop for Restore {
        fn drop(&mut self) {
            HOOK.set(self.0.take());
        }
    }
    let _outer = Restore(HOOK.replace(Some(Box::new(hook))));
    evaluate()
}

/// Marks a point at which the evaluation may wait. A [`Budget`](crate::Budget) does so as it is spent.
pub fn pause() {
    if let Some(mut hook) = HOOK.take() {
        hook();
        HOOK.set(Some(hook));
    }
}

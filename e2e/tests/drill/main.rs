//! `cargo drill`: Kanon under a steady load of writes, while something goes wrong.
//!
//! A drill under load ends in [`stage::Stage::finish`], which checks that no violating object was stored,
//! that no generated object was wrongly deleted, and that everything converges. CI leaves out the
//! drills with `slow` in their name.
#![cfg(test)]

mod api_faults;
mod broken_kinds;
mod bursts;
mod crashes;
mod guests;
mod hangs;
mod hostile_text;
mod lag;
mod leaders;
mod lifecycle;
mod limits;
mod load;
mod lockout;
mod moves;
mod overload;
mod proxy;
mod rival;
mod rotation;
mod stage;
mod tenancy;
mod tls;
mod twins;
mod upgrade;

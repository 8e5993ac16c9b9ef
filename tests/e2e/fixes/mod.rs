//! Provokes each halt that a user can cause, applies its first fix exactly as printed, and expects
//! no second halt and topics that equal their tables.

mod connector;
mod operator;
mod table;

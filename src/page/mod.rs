//! Scripts that look at a page from an isolated world, where the page cannot see or fool them.

pub mod blocked;
pub mod entry;
pub mod form;
pub mod probe;
pub mod requests;
pub mod shapes;
pub mod shield;
pub mod standing;
pub mod walls;

//! The human port: the viewer and the operator's API.

pub mod assets;

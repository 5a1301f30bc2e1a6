//! What a command has to say, apart from how it is drawn.
//!
//! A command builds one [`Document`]. [`Document::print`] draws it on the terminal, and
//! [`Document::write_html`] draws it as a page. Both escape every piece of text, so a command puts
//! users' names into a document as they are.

pub(crate) mod html;
mod model;
mod text;

pub(crate) use model::{Block, Cell, Document, Finding, Section, Table, Tone};
pub(crate) use text::answer;

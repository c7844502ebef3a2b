//! DER elements with their exact bytes, which signatures cover.

use x509_parser::{asn1_rs::Any, prelude::FromDer};

pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    pub whole: &'a [u8],
}

impl<'a> Element<'a> {
    /// The first element in `input`.
    pub fn read(input: &'a [u8]) -> Option<Self> {
        let (rest, any) = Any::from_der(input).ok()?;
        let whole = input.get(..input.len() - rest.len())?;
        Some(Self { tag: *whole.first()?, content: any.data, whole })
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.content;
        std::iter::from_fn(move || {
            let child = Self::read(rest)?;
            rest = rest.get(child.whole.len()..)?;
            Some(child)
        })
    }

    /// The descendant that these positions lead to.
    pub fn at(self, path: &[usize]) -> Option<Self> {
        path.iter().try_fold(self, |element, index| element.children().nth(*index))
    }
}

pub fn encode(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: Vec<u8> =
        content.len().to_be_bytes().into_iter().skip_while(|it| *it == 0).collect();
    match u8::try_from(content.len()) {
        Ok(short @ ..0x80) => [&[tag, short], content].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], &*length, content].concat(),
    }
}

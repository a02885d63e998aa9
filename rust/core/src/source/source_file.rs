//! Gives blocking decoders a file of an object store.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::Bytes;
use tokio::runtime::Handle;

use crate::storage::RangeReader;

/// A file in an object store, for use on a blocking thread.
#[derive(Clone)]
pub(super) struct SourceFile {
    reader: RangeReader,
    runtime: Handle,
    pub(super) size: u64,
    position: u64,
}

impl SourceFile {
    pub(super) fn new(reader: RangeReader, size: u64) -> Self {
        Self {
            reader,
            runtime: Handle::current(),
            size,
            position: 0,
        }
    }

    pub(super) fn bytes(&self, start: u64, length: usize) -> io::Result<Bytes> {
        let end = start
            .checked_add(length as u64)
            .filter(|end| *end <= self.size);
        let end = end.ok_or_else(|| io::Error::other("it ends too early"))?;
        if length == 0 {
            return Ok(Bytes::new());
        }
        self.runtime
            .block_on(self.reader.read(start as usize..end as usize))
            .map_err(io::Error::other)
    }

    pub(super) fn at(&self, position: u64) -> io::BufReader<Self> {
        io::BufReader::new(Self {
            position,
            ..self.clone()
        })
    }
}

impl Read for SourceFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.size.saturating_sub(self.position) as usize).min(buffer.len());
        buffer[..length].copy_from_slice(&Self::bytes(self, self.position.min(self.size), length)?);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for SourceFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(delta) => self.size.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or_else(|| io::Error::other("it is too short"))?;
        Ok(self.position)
    }
}

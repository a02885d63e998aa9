//! What passes between Java and Rust in one piece.

use jni::Env;
use jni::objects::{JByteArray, JObjectArray};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Misuse;

/// A message as Java has it: the JSON, and then the attachments.
pub(crate) type JavaMessage<'local> = JObjectArray<'local, JByteArray<'local>>;

/// A body that travels as JSON, and bytes that are too many for that.
pub(crate) struct Message<T = Value> {
    pub(crate) body: T,
    pub(crate) attachments: Vec<Vec<u8>>,
}

impl From<Value> for Message {
    fn from(body: Value) -> Self {
        Self {
            body,
            attachments: Vec::new(),
        }
    }
}

impl<T: DeserializeOwned> Message<T> {
    pub(crate) fn from_java(env: &mut Env<'_>, message: &JavaMessage<'_>) -> Result<Self, Misuse> {
        let mut parts = Vec::new();
        for position in 0..message.len(env)? {
            let part = message.get_element(env, position)?;
            parts.push(env.convert_byte_array(&part)?);
            env.delete_local_ref(part);
        }
        if parts.is_empty() {
            return Err("a message has no body".into());
        }
        Ok(Self {
            body: serde_json::from_slice(&parts.remove(0))?,
            attachments: parts,
        })
    }
}

impl Message {
    pub(crate) fn into_java<'local>(
        self,
        env: &mut Env<'local>,
    ) -> Result<JavaMessage<'local>, Misuse> {
        let body = env.byte_array_from_slice(&serde_json::to_vec(&self.body)?)?;
        let message = JavaMessage::new(env, 1 + self.attachments.len(), &body)?;
        for (position, bytes) in (1..).zip(self.attachments) {
            let part = env.byte_array_from_slice(&bytes)?;
            message.set_element(env, position, &part)?;
            env.delete_local_ref(part);
        }
        Ok(message)
    }
}

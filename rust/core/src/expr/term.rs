//! A compiled expression: a tree whose nodes know their types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;

use super::invalid;
use crate::align::Conversion;
use crate::base::Result;

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub(super) kind: DataType,
    pub(super) node: Arc<Node>,
    pub(super) mark: Mark,
}

/// What a term's type does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    None,
    /// A constant that was written without a type, such as `-0.1` or `[1, 2]`.
    Untyped,
    /// The text of a UUID that was bound to a parameter, or a list of those.
    Uuid,
    /// Bytes that hold JSON in Lance's binary form.
    Json,
    /// The groups that `regexp_match` found.
    Match,
    /// A time whose unit we chose for its range. As a number, it counts nanoseconds.
    Widened,
}

#[derive(Debug)]
pub(super) enum Node {
    Input(usize),
    /// An array of one value.
    Constant(ArrayRef),
    /// The same values in the term's type.
    Recast(Term),
    /// JSON, to or from text.
    Convert(Term, Conversion),
    Call(Call),
    /// `AND` or `OR`. The right side sees only the rows that the left one leaves open.
    Logic(Term, Operator, Term),
    Case {
        subject: Option<Term>,
        branches: Vec<(Term, Term)>,
        otherwise: Option<Term>,
    },
    Coalesce(Vec<Term>),
    /// A term that takes the values of others as its inputs, so that each is computed once.
    With(Vec<Term>, Term),
}

/// One operator or function of DataFusion's.
#[derive(Debug)]
pub(super) struct Call {
    /// The operator. Its own children mean nothing.
    pub(super) shape: Expr,
    pub(super) operands: Vec<Term>,
    /// Holds the constant operands, and reads the others from a batch with this schema.
    pub(super) physical: Arc<dyn PhysicalExpr>,
    pub(super) schema: SchemaRef,
}

/// The name of the function that an expression calls, or else nothing.
pub(super) fn function_name(shape: &Expr) -> &str {
    match shape {
        Expr::ScalarFunction(call) => call.name(),
        _ => "",
    }
}

pub(super) fn is_comparison(shape: &Expr) -> bool {
    use Operator::*;
    match shape {
        Expr::BinaryExpr(binary) => matches!(
            binary.op,
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom
        ),
        other => matches!(other, Expr::Between(_) | Expr::InList(_)),
    }
}

impl Term {
    pub(super) fn new(kind: DataType, node: Node) -> Self {
        Self {
            kind,
            node: Arc::new(node),
            mark: Mark::None,
        }
    }

    pub(super) fn of_array(value: ArrayRef) -> Self {
        Self::new(value.data_type().clone(), Node::Constant(value))
    }

    pub(super) fn of_scalar(value: &ScalarValue) -> Result<Self> {
        value.to_array().map(Self::of_array).map_err(invalid)
    }

    pub(super) fn marked(self, mark: Mark) -> Self {
        Self { mark, ..self }
    }

    pub(super) fn constant(&self) -> Option<&ArrayRef> {
        match &*self.node {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn is_constant(&self) -> bool {
        self.constant().is_some()
    }

    /// Whether it may give another value each time.
    pub(super) fn is_random(&self) -> bool {
        match &*self.node {
            Node::Input(_) | Node::Constant(_) => false,
            Node::Recast(term) | Node::Convert(term, _) => term.is_random(),
            Node::Call(call) => {
                call.shape.is_volatile_node() || call.operands.iter().any(Self::is_random)
            }
            Node::Logic(left, _, right) => left.is_random() || right.is_random(),
            Node::Case {
                subject,
                branches,
                otherwise,
            } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                branches
                    .chain(subject)
                    .chain(otherwise)
                    .any(Self::is_random)
            }
            Node::Coalesce(terms) => terms.iter().any(Self::is_random),
            Node::With(inputs, term) => inputs.iter().chain([term]).any(Self::is_random),
        }
    }

    pub(super) fn scalar(&self) -> Option<ScalarValue> {
        ScalarValue::try_from_array(self.constant()?, 0).ok()
    }

    pub(super) fn call(&self) -> Option<&Call> {
        match &*self.node {
            Node::Call(call) => Some(call),
            _ => None,
        }
    }
}

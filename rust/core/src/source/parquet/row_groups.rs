//! Tells from a footer's statistics which row groups a filter may want.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::physical_optimizer::pruning::PruningPredicate;

use crate::base::{SESSION, working_field};

/// False for each row group in which no row passes the `filter`, which is on the `source`'s columns.
pub(super) fn may_pass(
    footer: &ArrowReaderMetadata,
    filter: &Expr,
    source: &SchemaRef,
) -> Option<Vec<bool>> {
    let fields = source.fields().iter().map(|field| working_field(field));
    let source = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let schema = DFSchema::try_from(Arc::clone(&source)).ok()?;
    let filter = SESSION.create_physical_expr(filter.clone(), &schema).ok()?;
    let predicate = PruningPredicate::try_new(filter, Arc::clone(&source)).ok()?;
    predicate.prune(&GroupStatistics { footer, source }).ok()
}

struct GroupStatistics<'a> {
    footer: &'a ArrowReaderMetadata,
    source: SchemaRef,
}

impl GroupStatistics<'_> {
    fn groups(&self) -> &[RowGroupMetaData] {
        self.footer.metadata().row_groups()
    }

    fn of(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        let (schema, stored) = (self.footer.schema(), self.footer.parquet_schema());
        let converter = StatisticsConverter::try_new(&column.name, schema, stored).ok()?;
        Some(converter.with_missing_null_counts_as_zero(false))
    }

    /// The statistics of a column whose least and greatest values can be trusted, and its field.
    fn ordered(&self, column: &Column) -> Option<(StatisticsConverter<'_>, &Field)> {
        let (converter, wanted) = (self.of(column)?, self.source.field_with_name(&column.name));
        let (wanted, own) = (wanted.ok()?, working_field(converter.arrow_field()));
        let (from, to) = (own.data_type(), wanted.data_type());
        let is_alike = from == to
            || (from.is_integer() && to.is_integer())
            || (from.is_string() && to.is_string());
        // The statistics leave out NaN, and early writers ordered text and unsigned numbers as signed.
        let at = converter.parquet_column_index()?;
        let mut known = self.groups().iter();
        let is_sound = from.is_signed_integer()
            || known.all(|group| {
                let own = group.column(at).statistics();
                own.is_none_or(|own| !own.is_min_max_deprecated())
            });
        (is_alike && is_sound && !to.is_floating()).then_some((converter, wanted))
    }
}

impl PruningStatistics for GroupStatistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        let (converter, field) = self.ordered(column)?;
        let least = converter.row_group_mins(self.groups()).ok()?;
        arrow::compute::cast(&least, field.data_type()).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        let (converter, field) = self.ordered(column)?;
        let greatest = converter.row_group_maxes(self.groups()).ok()?;
        arrow::compute::cast(&greatest, field.data_type()).ok()
    }

    fn num_containers(&self) -> usize {
        self.groups().len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let counts = self.of(column)?.row_group_null_counts(self.groups());
        Some(Arc::new(counts.ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let rows = self.groups().iter().map(|group| group.num_rows() as u64);
        Some(crate::base::u64_column(rows.collect::<Vec<_>>()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

//! Encoded tables as core types, in the two steps of `convert`.

use coterie::Context;
use coterie::data::Layout;
use coterie::distance::{Column, Kind, Space, Table};
use numpy::{PyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::input::{Input, Input2};

enum Codes<Narrow, Wide> {
    Narrow(Narrow),
    Wide(Wide),
}

/// The matrices of numbers and of codes, and the columns that they make.
pub(crate) struct TableArg<'py> {
    numbers: Input2<'py, f64>,
    codes: Codes<Input2<'py, i8>, Input2<'py, i32>>,
    columns: Vec<Column>,
}

pub(crate) struct TableView<'a> {
    numbers: &'a [f64],
    codes: Codes<&'a [i8], &'a [i32]>,
    layout: Layout,
    columns: &'a [Column],
}

impl<'py> TableArg<'py> {
    /// `columns` has the kind, the weight and either the range or 0 and the number of levels.
    pub(crate) fn new(data: &Bound<'py, PyAny>, columns: &Bound<'py, PyAny>) -> PyResult<Self> {
        let column_of = |column: PyResult<Bound<'py, PyAny>>| {
            let column = column?;
            let (kind, weight, low, high): (&str, f64, f64, f64) = column.extract()?;
            let kind = match kind {
                "interval" | "ratio" | "ratio_rank" => Kind::Interval { low, high },
                "ordinal" => Kind::Ordinal { low, high },
                "nominal" | "symmetric_binary" => Kind::Nominal(high as u32),
                "nominal_indicators" => Kind::Indicators(high as u32),
                "asymmetric_binary" | "nonzero" => Kind::Asymmetric,
                _ => return Err(PyValueError::new_err(format!("there is no kind {kind:?}"))),
            };
            Ok(Column { kind, weight })
        };
        let codes = data.getattr("codes")?;
        let codes = match codes.cast::<PyArray2<i8>>() {
            Ok(codes) => Codes::Narrow(Input::of(codes)?),
            Err(_) => Codes::Wide(codes.extract()?),
        };
        let numbers: Input2<'py, f64> = data.getattr("numbers")?.extract()?;
        if !numbers.is_fortran_contiguous() {
            return Err(PyValueError::new_err("a table's numbers must be column-major"));
        }
        Ok(Self {
            numbers,
            codes,
            columns: columns.try_iter()?.map(column_of).collect::<PyResult<_>>()?,
        })
    }

    pub(crate) fn view(&self) -> PyResult<TableView<'_>> {
        let (codes, by_row) = match &self.codes {
            Codes::Narrow(codes) => (Codes::Narrow(codes.as_slice()?), codes.is_c_contiguous()),
            Codes::Wide(codes) => (Codes::Wide(codes.as_slice()?), codes.is_c_contiguous()),
        };
        let layout = if by_row { Layout::RowMajor } else { Layout::ColumnMajor };
        Ok(TableView { numbers: self.numbers.as_slice()?, codes, layout, columns: &self.columns })
    }
}

impl TableView<'_> {
    pub(crate) fn check(self, context: &Context) -> coterie::Result<Space<'static>> {
        let Self { numbers, codes, layout, columns } = self;
        match codes {
            Codes::Narrow(codes) => Table::new(numbers, (codes, layout), columns, context),
            Codes::Wide(codes) => Table::new(numbers, (codes, layout), columns, context),
        }
        .map(Space::Table)
    }
}

//! Everything that can go wrong, with where it went wrong.

/// The result of anything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused or stopped. Rows and columns count from zero.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range or does not fit the data.
    #[error("{name} {problem}")]
    Parameter {
        /// The parameter.
        name: &'static str,
        /// The rest of the sentence.
        problem: String,
    },
    /// One value of the data cannot be used.
    #[error("row {row}, column {column} {problem}")]
    Cell {
        /// Its row.
        row: usize,
        /// Its column.
        column: usize,
        /// The rest of the sentence.
        problem: String,
    },
    /// The data cannot be used, for a reason that is not in one value.
    #[error("{0}")]
    Data(String),
    /// The work would not fit in memory. Nothing was allocated for it.
    #[error("{work} needs {}, more than the memory available; {remedy}", size(*.bytes))]
    Memory {
        /// What was to be done.
        work: &'static str,
        /// What it needs.
        bytes: usize,
        /// What would fit.
        remedy: &'static str,
    },
    /// The observer asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A function given by the caller failed.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
}

fn size(bytes: usize) -> String {
    let (unit, name) = if bytes < 1_000_000 { (1e3, "kB") } else { (1e9, "GB") };
    format!("{:.3} {name}", bytes as f64 / unit)
}

impl Error {
    pub(crate) fn parameter(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Parameter { name, problem: problem.into() }
    }

    /// Makes a complaint about data into one about the parameter that held that data.
    pub fn within(self, name: &'static str) -> Self {
        match self {
            Self::Cell { .. } | Self::Data(_) => {
                Self::parameter(name, format!("is not valid: {self}"))
            }
            other => other,
        }
    }
}

/// Returns a parameter error unless the condition holds.
macro_rules! require {
    ($holds:expr, $name:literal, $($problem:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::parameter($name, format!($($problem)+)));
        }
    };
}
pub(crate) use require;

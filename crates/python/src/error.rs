//! The library's errors and findings, as the classes of `warpsmith._results`.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use warpsmith::{Agreement, Error, ErrorKind, Finding, Location, Thread};

type Object<'py> = Bound<'py, PyAny>;

/// An error on its way to Python. Making the exception needs the GIL, which a job does not have.
pub enum Failure {
    Library(Error),
    Check(Box<Finding>),
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Library(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        Python::attach(|py| {
            let exception = match failure {
                Failure::Library(error) => exception(py, "Error", &error),
                Failure::Check(finding) => check_exception(py, &finding),
                Failure::Python(error) => Err(error),
            };
            exception.map_or_else(|error| error, PyErr::from_value)
        })
    }
}

pub fn agreement<'py>(py: Python<'py>, agreement: &Agreement) -> PyResult<Object<'py>> {
    let tolerances = agreement.tolerances().into_iter();
    let tolerances = tolerances.map(|it| make(py, "Tolerance", (it.argument, it.elements, it.largest)));
    let warning = agreement.warning().map(Error::report);
    let tolerances = tolerances.collect::<PyResult<Vec<_>>>()?;
    make(py, "Agreement", (tolerances, agreement.freedom(), agreement.not_compared(), warning))
}

fn make<'py>(py: Python<'py>, class: &str, fields: impl PyCallArgs<'py>) -> PyResult<Object<'py>> {
    py.import("warpsmith._results")?.call_method1(class, fields)
}

fn exception<'py>(py: Python<'py>, class: &str, error: &Error) -> PyResult<Object<'py>> {
    let exception = make(py, class, (error.report().trim_end(),))?;
    exception.setattr("kind", error.word())?;
    exception.setattr("message", error.message())?;
    exception.setattr("location", location(py, error.location())?)?;
    if let Some(fault) = error.fault() {
        let threads = fault.threads.iter().map(|it| thread(py, it)).collect::<PyResult<Vec<_>>>()?;
        let memory = fault.memory.as_ref().map(|memory| (&memory.name, memory.offset));
        exception.setattr("fault", make(py, "Fault", (&fault.kernel, threads, memory))?)?;
    }
    Ok(exception)
}

fn check_exception<'py>(py: Python<'py>, finding: &Finding) -> PyResult<Object<'py>> {
    let exception = exception(py, "CheckError", &finding.error)?;
    exception.setattr("culprit", finding.culprit.to_string())?;
    exception.setattr("pass_name", &finding.pass)?;
    if let Some(it) = &finding.difference {
        let store = it.store.as_ref().map(|store| thread(py, store)).transpose()?;
        let fields = (it.argument, it.element, &it.expected, &it.found, it.elements, store);
        exception.setattr("difference", make(py, "Difference", fields)?)?;
    }
    Ok(exception)
}

fn thread<'py>(py: Python<'py>, thread: &Thread) -> PyResult<Object<'py>> {
    let [block, index] = [thread.block, thread.thread].map(<(u32, u32, u32)>::from);
    make(py, "Thread", (block, index, location(py, thread.ptx.as_ref())?, location(py, thread.source.as_ref())?))
}

fn location<'py>(py: Python<'py>, at: Option<&Location>) -> PyResult<Option<Object<'py>>> {
    at.map(|at| make(py, "Location", (&at.name, at.line, at.column))).transpose()
}

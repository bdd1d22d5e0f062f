// An owned reference to a Python object.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_REFERENCE_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_REFERENCE_H_

#include <Python.h>

#include <memory>

namespace tarn::pytorch {

// It needs the GIL to end.
using Reference = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;

// Takes over a new reference, or the null result of a call that failed.
inline Reference Hold(PyObject* object) { return {object, Py_DecRef}; }

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_REFERENCE_H_

#pragma once

#include <string>

#include "convert/common/contents.hpp"
#include "convert/common/export_job.hpp"
#include "convert/numpy/python_literal.hpp"

namespace poppack::convert {

/// The attribute of a tensor of opaque items that says what they are to NumPy.
inline constexpr const char* kDtypeAttribute = "numpy.dtype";

/// Sets the element type, the attributes and the big-endian words of a tensor that has its shape.
void applyNumpyDtype(PythonLiteral descr, StoredTensor& tensor);

/// The `descr` for a header. Takes the tensor's attribute, if it is used.
std::string takeNumpyDtype(OutgoingTensor& tensor);

}  // namespace poppack::convert

#pragma once

#include <string_view>

#include "opencl/shared/device.hpp"

// Which environment variables belong in a key.
namespace poppack::opencl::detail {

/// The variables of this process that may count for some driver, as they are now.
Attributes currentVariables();

/// Whether the variable may change the code that `driver` makes.
bool affectsCode(DriverKind driver, std::string_view name, const Attribute& value);

/// Whether the variable lists directories of headers.
bool isIncludePath(std::string_view name);
bool holdsBuildOptions(std::string_view name);

}  // namespace poppack::opencl::detail

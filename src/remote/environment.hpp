#pragma once

#include <chrono>
#include <initializer_list>
#include <string>

namespace poppack::remote::detail {

/// The first of these variables that is set, without the blanks around it, or else nothing.
std::string firstVariable(std::initializer_list<const char*> names);

// These throw Error(InvalidArgument) for a value that makes no sense.
std::chrono::milliseconds secondsVariable(const char* name, std::chrono::milliseconds otherwise);
unsigned countVariable(const char* name, unsigned otherwise);

}  // namespace poppack::remote::detail

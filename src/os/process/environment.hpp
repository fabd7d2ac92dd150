#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/export.hpp"

namespace poppack::os {

/// Whether this program has more rights than whoever started it.
bool isPrivileged() noexcept;

/// One of Poppack's own settings, less the line end that a file saved on Windows leaves in it.
/// Nothing if it is unset, or in a set-uid program, which must not take its code from its caller.
POPPACK_SUPPORT std::optional<std::string> variable(const char* name);
/// The first of these settings that is not blank, without the blanks around it; or else empty.
POPPACK_SUPPORT std::string firstVariable(std::initializer_list<const char*> names);

// Settings of a given type. Each gives nothing if the variable is unset or blank, and throws
// Error(InvalidArgument), which names the variable, if its value makes no sense.

/// Such as 1, 0, yes, no, true, false, on or off.
POPPACK_SUPPORT std::optional<bool> switchVariable(const char* name);
POPPACK_SUPPORT std::optional<unsigned> wholeNumberVariable(const char* name);
/// A number of seconds above zero.
POPPACK_SUPPORT std::optional<std::chrono::milliseconds> secondsVariable(const char* name);
enum class Amount { Size, Count };
/// Such as 500M, 1.5G or "unlimited", which is the largest number.
POPPACK_SUPPORT std::optional<std::uint64_t> amountVariable(const char* name, Amount kind);
/// The same of a word in lower case. Nothing if it makes no sense.
POPPACK_SUPPORT std::optional<std::uint64_t> parseAmount(std::string word, Amount kind);

/// A colon, or on Windows a semicolon.
POPPACK_SUPPORT char pathListSeparator() noexcept;
/// The parts of a list with that between them, less the empty ones.
POPPACK_SUPPORT std::vector<std::string> splitPathList(std::string_view list);

// Other programs' settings, exactly as they see them.

POPPACK_SUPPORT std::optional<std::string> rawVariable(const char* name);
POPPACK_SUPPORT std::vector<std::pair<std::string, std::string>> allRawVariables();

// For the tools alone, as no other thread may be reading the environment.

POPPACK_SUPPORT void setVariable(const char* name, const std::string& value);
POPPACK_SUPPORT void unsetVariable(const char* name);

}  // namespace poppack::os

#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "poppack/error.hpp"
#include "support/fail.hpp"

// Code throws the cause alone. What knows the file and the tensor adds them with within().
namespace poppack::convert {

/// What the user should be told about a conversion that works.
using Notes = std::vector<std::string>;

using detail::fail;

/// `text` in quotes and safe to print, cut short if it is very long.
std::string quote(std::string_view text);
using detail::isUtf8;
using detail::printable;
std::string tensorCalled(std::string_view name);

/// Adds "<what>: a, b, c and 9 more", unless there are no items.
void noteEach(Notes& notes, std::string_view what, const std::vector<std::string>& items);

/// Runs `work`, and puts `context`, if any, before the message of any Error.
decltype(auto) within(const std::string& context, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (context.empty()) throw;
    throw Error(error.code(), context + ": " + error.what(), error.systemError());
  }
}

}  // namespace poppack::convert

#pragma once

#include "bindings.hpp"

// Reading many payloads in one call.
namespace poppack::python {

/// The sections that are not tied to each other, and for each of `sections` its place among them.
std::pair<std::vector<Section>, std::vector<std::size_t>> untie(
    const std::vector<Section>& sections);

/// Tied sections get one and the same object. With `map`, contiguous payloads are mapped, unless
/// they are small even together.
nb::list loadTied(const Reader& reader, const std::vector<Section>& sections, bool map);

/// Each request is a tuple of a section, a writable buffer and an offset in the payload.
void readManyInto(const Reader& reader, const nb::list& requests);

/// The same for Reader::updateInPlace().
void updateMany(const Reader& reader, const nb::list& requests);

/// `deliver` gets a list of (section, offset in its payload, offset in `staging`, size).
void readStaged(const std::vector<Section>& sections, nb::handle staging, nb::handle deliver);

}  // namespace poppack::python

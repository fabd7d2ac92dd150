#pragma once

#include "bindings.hpp"
#include "poppack/credentials.hpp"

// What poppack._core.files hands over, as the library's inputs and outputs.
namespace poppack::python {

/// From a path or a URL as a str, a memoryview, or a FileSource.
Input inputFrom(nb::handle file);
/// From a list of those, or None.
std::vector<Input> inputsFrom(nb::handle files);
/// From a path as a str, or a FileSink.
Output outputFrom(nb::handle file);

/// Refuses a URL.
std::filesystem::path pathFrom(nb::handle path);

// For a str or a poppack.Url.
std::string urlFrom(nb::handle url);
remote::CredentialProvider credentialsOf(nb::handle url);

}  // namespace poppack::python

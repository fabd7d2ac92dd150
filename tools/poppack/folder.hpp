#pragma once

#include "plan.hpp"
#include "verbs.hpp"

namespace poppack::tools {

/// Adds each file under the folders of --executables, labelled like `executable`. With --detect,
/// one that is not code becomes an opaque section. Warns of those, and of what is not a file.
void addFolders(Plan& plan, const CreateArguments& arguments, const Descriptor& executable);

}  // namespace poppack::tools

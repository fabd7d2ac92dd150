#pragma once

#include <filesystem>
#include <optional>

#include "remote/auth/credential_chain.hpp"

// Where credentials come from. A provider is null if it has nothing to give.
namespace poppack::remote::detail {

/// The command of POPPACK_AWS_CREDENTIAL_PROCESS, or else the AWS_* variables as they are now.
KeptCredentials awsCredentialsOfEnvironment();

/// The lines for `origin` in the file that POPPACK_REMOTE_HEADERS names.
CredentialProvider headersOfEnvironment(const std::string& origin);

/// The text of a file of secrets, or nothing if there is no such file.
std::optional<std::string> readSecrets(const std::filesystem::path& path);

}  // namespace poppack::remote::detail

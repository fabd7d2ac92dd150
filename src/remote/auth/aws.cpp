// Poppack looks for no profile and asks no metadata server itself. AWS's own tools do that.

#include <nlohmann/json.hpp>

#include "os/process/environment.hpp"
#include "os/programs/command_output.hpp"
#include "remote/auth/providers.hpp"
#include "remote/common/curl_library.hpp"
#include "remote/common/failure.hpp"
#include "support/fail.hpp"

namespace poppack::remote::detail {
namespace {

constexpr const char* kProcessVariable = "POPPACK_AWS_CREDENTIAL_PROCESS";

std::string credentialVariable(const char* name) {
  std::string value = os::firstVariable({name});
  if (hasControlCharacter(value)) {
    refuse(fmt::format("{} holds a line break or another control character", name));
  }
  return value;
}

// Such as 2030-01-02T03:04:05.6+07:00, which libcurl reads as 20300102 03:04:05 +0700.
std::chrono::system_clock::time_point parseExpiration(std::string text) {
  text += std::string(20, ' ');
  std::string zone = text.substr(text.find_first_not_of(".0123456789", 19));
  std::erase(zone, ':');
  const std::string plain =
      fmt::format("{:.4}{:.2}{:.2} {:.8} {}", text, &text[5], &text[8], &text[11], zone);
  const std::time_t seconds = curl().getdate(plain.c_str(), nullptr);
  if (seconds < 0) throw ioError("its Expiration is not like 2030-01-02T03:04:05Z");
  // The clock ends in 2262, and so late a time only means "never".
  return std::chrono::system_clock::from_time_t(std::min<std::time_t>(seconds, 7'000'000'000));
}

Credentials runCredentialProcess(const std::string& command) {
  // The parser's own errors would quote the secrets.
  const auto json =
      nlohmann::json::parse(os::outputOf(command, std::chrono::seconds(120)), nullptr, false);
  const auto text = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  Credentials credentials{{}, text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")};
  if (credentials.accessKeyId.empty() || credentials.secretAccessKey.empty() ||
      !json.contains("Version") || json["Version"] != 1) {
    throw ioError(R"(it must print JSON with "Version": 1, "AccessKeyId" and "SecretAccessKey")");
  }
  if (const std::string end = text("Expiration"); !end.empty())
    credentials.expires = parseExpiration(end);
  return credentials;
}

// The command can take a second, so all the URLs of a process share its answer.
KeptCredentials answersOf(const std::string& command) {
  using Known = std::pair<std::string, KeptCredentials>;
  static auto& last = *new os::Replaceable<Known>();
  std::string inputs = command;
  for (const auto& [name, value] : os::allRawVariables()) {
    if (name.starts_with("AWS_")) inputs += fmt::format("{}{}={}", '\0', name, value);
  }
  if (const Known known = last.get(); known.first == inputs) return known.second;
  KeptCredentials answers = keep([command](bool /*refused*/) {
    return poppack::detail::withContext(kProcessVariable,
                                        [&] { return runCredentialProcess(command); });
  });
  last.set({inputs, answers});
  return answers;
}

}  // namespace

KeptCredentials awsCredentialsOfEnvironment() {
  if (const std::string command = os::firstVariable({kProcessVariable}); !command.empty()) {
    return answersOf(command);
  }
  Credentials fixed{
      {}, credentialVariable("AWS_ACCESS_KEY_ID"), credentialVariable("AWS_SECRET_ACCESS_KEY")};
  if (fixed.accessKeyId.empty() != fixed.secretAccessKey.empty()) {
    refuse("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  if (fixed.accessKeyId.empty()) return nullptr;
  fixed.sessionToken = credentialVariable("AWS_SESSION_TOKEN");
  return keep([fixed](bool /*refused*/) { return fixed; });
}

}  // namespace poppack::remote::detail

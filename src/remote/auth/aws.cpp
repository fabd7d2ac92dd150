// Poppack looks for no profile and asks no metadata server itself. AWS's own tools do that.

#include <cstdio>
#include <nlohmann/json.hpp>

#include "os/process/environment.hpp"
#include "os/programs/command_output.hpp"
#include "remote/auth/providers.hpp"
#include "remote/common/failure.hpp"
#include "remote/common/renewable.hpp"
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

// Such as 2030-01-02T03:04:05Z, perhaps with a fraction, or with an offset in place of the Z.
std::chrono::system_clock::time_point parseExpiration(const std::string& text) {
  using namespace std::chrono;
  std::array<unsigned, 8> n{};
  int length = 0;
  const int found = std::sscanf(text.c_str(), "%4u-%2u-%2u%*1[Tt ]%2u:%2u:%2u%n", &n[0], &n[1],
                                &n[2], &n[3], &n[4], &n[5], &length);
  const std::string zone =
      text.substr(std::min(text.find_first_not_of(".0123456789", length), text.size()));
  const bool hasOffset = std::sscanf(zone.c_str(), "%*1[+-]%2u:%2u", &n[6], &n[7]) == 2 ||
                         std::sscanf(zone.c_str(), "%*1[+-]%2u%2u", &n[6], &n[7]) == 2;
  // The clock ends in 2262, and a later year only means "never".
  const year_month_day date{year(static_cast<int>(std::clamp(n[0], 1970U, 2200U))), month(n[1]),
                            day(n[2])};
  if (found != 6 || !date.ok() ||
      !(hasOffset || zone.empty() || zone == "Z" || zone == "z" || zone == "UTC")) {
    throw ioError("its Expiration is not like 2030-01-02T03:04:05Z");
  }
  const minutes offset = (hours(n[6]) + minutes(n[7])) * (zone.starts_with('-') ? -1 : 1);
  return sys_days(date) + hours(n[3]) + minutes(n[4]) + seconds(n[5]) - offset;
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
std::shared_ptr<Renewable<Credentials>> answersOf(const std::string& command) {
  using Known = std::pair<std::string, std::shared_ptr<Renewable<Credentials>>>;
  static auto& last = *new os::Replaceable<Known>();
  std::string inputs = command;
  for (const auto& [name, value] : os::allRawVariables()) {
    if (name.starts_with("AWS_")) inputs += fmt::format("{}{}={}", '\0', name, value);
  }
  if (const Known known = last.get(); known.first == inputs) return known.second;
  auto answers = std::make_shared<Renewable<Credentials>>([command](bool /*refused*/) {
    return poppack::detail::withContext(kProcessVariable,
                                        [&] { return runCredentialProcess(command); });
  });
  last.set({inputs, answers});
  return answers;
}

}  // namespace

CredentialProvider awsCredentialsOfEnvironment() {
  if (const std::string command = os::firstVariable({kProcessVariable}); !command.empty()) {
    const auto given = std::make_shared<os::Replaceable<Renewable<Credentials>::Value>>();
    return [answers = answersOf(command), given](bool refused) {
      const auto before = given->get();
      const auto now = refused && before ? answers->replace(before) : answers->get();
      given->set(now);
      return *now;
    };
  }
  Credentials fixed{
      {}, credentialVariable("AWS_ACCESS_KEY_ID"), credentialVariable("AWS_SECRET_ACCESS_KEY")};
  if (fixed.accessKeyId.empty() != fixed.secretAccessKey.empty()) {
    refuse("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  if (fixed.accessKeyId.empty()) return nullptr;
  fixed.sessionToken = credentialVariable("AWS_SESSION_TOKEN");
  return [fixed](bool /*refused*/) { return fixed; };
}

}  // namespace poppack::remote::detail

#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "poppack/credentials.hpp"
#include "remote/common/renewable.hpp"

namespace poppack::remote::detail {

/// The current answer of one provider. Null if there is no provider.
using KeptCredentials = std::shared_ptr<Renewable<Credentials>>;

/// Keeps the answers of `provider`, and refuses one that could not be sent safely.
KeptCredentials keep(CredentialProvider provider);

bool hasControlCharacter(std::string_view text);

/// The user's credentials, with what they leave out taken from the environment's. Safe to share
/// among threads.
struct CredentialChain {
  struct Answer {
    Credentials joined;
    std::array<Renewable<Credentials>::Value, 2> parts;
  };

  Answer get() const { return ask(nullptr); }
  /// Asks again after a server has refused that answer. Returns whether anything has changed.
  bool renew(const Answer& refused) const;

  std::array<KeptCredentials, 2> links;

 private:
  Answer ask(const Answer* refused) const;
};

}  // namespace poppack::remote::detail

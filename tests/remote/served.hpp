#pragma once

#include "cache/fixture.hpp"
#include "poppack/remote.hpp"

namespace poppack::test {

/// A line of nginx's log. A header that was not sent is "-".
struct Served {
  std::string uri;
  std::string connection;
  std::string method;
  std::string status;
  std::uint64_t bytes = 0;
  std::string port;
  std::string authorization;
  std::string token;
};

/// For tests that run within tests/servers/servers.py. Each has a name of its own on the servers.
class RemoteTest : public CacheTest {
 protected:
  static std::string server(const char* variable);

  /// Puts `bytes` there under this test's name, in place of what was.
  void publish(const std::string& bytes) const;
  /// Its URL on nginx. `way` is a prefix from nginx.conf.
  std::string url(const std::string& way = "") const;
  /// Its URL on the faulty server, with a fault such as "503/1-2".
  std::string faultyUrl(const std::string& fault) const;

  /// What nginx has answered for this test since the last call.
  std::vector<Served> served();

  const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();

 private:
  std::size_t servedBefore_ = 0;
};

/// A port on loopback where connections are refused, or else accepted and never answered.
class DeadPort {
 public:
  explicit DeadPort(bool listens);
  DeadPort(const DeadPort&) = delete;
  DeadPort& operator=(const DeadPort&) = delete;
  ~DeadPort();

  /// "127.0.0.1:PORT".
  std::string address;

 private:
  int socket_;
};

/// `url` with `userinfo` before its host, in place of any.
std::string as(const std::string& userinfo, const std::string& url);

}  // namespace poppack::test

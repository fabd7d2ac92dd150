#include "remote/served.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <fstream>

namespace poppack::test {

std::string RemoteTest::server(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) throw std::runtime_error("run this through tests/servers/servers.py");
  return value;
}

void RemoteTest::publish(const std::string& bytes) const {
  const fs::path path = fs::path(server("HTTP_ROOT")) / name;
  const bool replaces = fs::exists(path);
  writeFile(path, bytes);
  // nginx makes an ETag of the size and the second.
  if (!replaces) setAge(path, 1h);
}

std::string RemoteTest::url(const std::string& way) const {
  return server("HTTP_URL") + (way.empty() ? "" : "/") + way + "/" + name;
}

std::string RemoteTest::faultyUrl(const std::string& fault) const {
  return server("FAULTY_URL") + "/" + fault + "/" + name;
}

std::vector<Served> RemoteTest::served() {
  // nginx has one thread, so once it has answered this, it has logged all before.
  probe(remote::open(server("HTTP_URL") + "/nothing"));
  std::vector<Served> lines;
  std::ifstream log(server("HTTP_LOG"));
  for (std::string line; std::getline(log, line);) {
    std::istringstream fields(line);
    const auto next = [&] {
      std::string field;
      std::getline(fields, field, '|');
      return field;
    };
    Served one{next(), next(), next(), next(), std::stoull(next()), next(), next(), next()};
    if (one.uri.find(name) != std::string::npos) lines.push_back(std::move(one));
  }
  const auto before = static_cast<std::ptrdiff_t>(std::exchange(servedBefore_, lines.size()));
  return {lines.begin() + before, lines.end()};
}

DeadPort::DeadPort(bool listens) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in bound{};
  bound.sin_family = AF_INET;
  bound.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof bound;
  auto* generic = reinterpret_cast<sockaddr*>(&bound);
  if (::bind(socket_, generic, size) != 0 || ::getsockname(socket_, generic, &size) != 0 ||
      (listens && ::listen(socket_, 64) != 0)) {
    throw std::system_error(errno, std::generic_category());
  }
  address = "127.0.0.1:" + std::to_string(ntohs(bound.sin_port));
}

DeadPort::~DeadPort() { ::close(socket_); }

std::string as(const std::string& userinfo, const std::string& url) {
  const std::size_t host = url.find("://") + 3;
  return url.substr(0, host) + userinfo + "@" + url.substr(std::max(host, url.find('@') + 1));
}

}  // namespace poppack::test

#include "remote/s3/s3_address.hpp"

#include <algorithm>

#include "os/process/environment.hpp"
#include "remote/auth/providers.hpp"
#include "remote/common/failure.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {
namespace {

constexpr std::string_view kHostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool consistsOf(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == text.npos;
}

// What goes into a host name or a header must not be able to end it.
bool isPlainName(std::string_view text) {
  return consistsOf(text, std::string(kHostCharacters) + "ABCDEFGHIJKLMNOPQRSTUVWXYZ._");
}

// Ends with a slash.
std::string bucketUrl(const std::string& bucket, const std::string& region) {
  const std::string endpoint = os::firstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty()) {
    if (const std::string scheme = schemeOf(endpoint);
        (scheme != "http" && scheme != "https") || endpoint.find_first_of("?#@") != endpoint.npos) {
      refuse(
          "AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3 must be like https://host or http://host:9000");
    }
    return Url(endpoint).below(bucket + '/');
  }
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  // Amazon's certificates cover one more label, and so no name with a dot.
  return consistsOf(bucket, kHostCharacters) ? fmt::format("https://{}.{}/", bucket, host)
                                             : fmt::format("https://{}/{}/", host, bucket);
}

}  // namespace

// As in Amazon's own tools, all after the bucket is the key, letter for letter.
Address s3Address(std::string_view url, CredentialProvider credentials) {
  const std::string_view bucketAndKey = url.substr(url.find("//") + 2);
  const std::string bucket(bucketAndKey.substr(0, bucketAndKey.find('/')));
  const std::string_view key =
      bucketAndKey.substr(std::min(bucket.size() + 1, bucketAndKey.size()));
  if (!isPlainName(bucket) || bucket.starts_with('.')) {
    refuse("expected s3://BUCKET/KEY, with credentials in the AWS_* variables");
  }
  std::string region = os::firstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = "us-east-1";
  if (!isPlainName(region)) refuse("AWS_REGION is " + quote(region) + ", which is no region");

  const std::string base = bucketUrl(bucket, region);
  Address address{
      .url = base + escapePath(key),
      .origin = Url(base).origin(),
      .caFile = os::firstVariable({"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .region = region,
      .hintIfAnonymous = "; AWS_ACCESS_KEY_ID is not set, nor is POPPACK_AWS_CREDENTIAL_PROCESS"};
  address.setCredentials(std::move(credentials), awsCredentialsOfEnvironment());
  return address;
}

}  // namespace poppack::remote::detail

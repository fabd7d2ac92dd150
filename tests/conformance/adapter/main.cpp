#include <iostream>

#include "fields.hpp"
#include "poppack/json.hpp"

int main() try {
  using namespace poppack;
  for (std::string line; std::getline(std::cin, line);) {
    const conformance::Fields request(fromJson(line));
    std::optional<Attributes> answer;
    try {
      answer = conformance::answerAsReader(request);
      if (!answer) conformance::actAsWriter(request);
    } catch (const Error& error) {
      answer = {{"error", toString(error.code())}, {"message", error.what()}};
    }
    std::cout << toJson(answer.value_or(Attributes())) << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

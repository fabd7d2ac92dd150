#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <map>
#include <sstream>
#include <string>

#include "common/console.hpp"
#include "common/exit.hpp"
#include "common/files.hpp"
#include "poppack/reader.hpp"

// Only a tool's main.cpp includes this, so that the flag parser is compiled once for each.
namespace poppack::tools {

/// A tool with verbs, each of which runs only after the whole line has been understood.
class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& about, const std::string& examples)
      : app_(about, name) {
    app_.set_version_flag("--version", name + " " + std::string(libraryVersion()) + " (format " +
                                           std::to_string(kFormatVersion.major) + "." +
                                           std::to_string(kFormatVersion.minor) + ")");
    footers_.emplace(
        &app_,
        "Examples:\n" + examples +
            "\nIn place of a file name, `-` means standard input or output.\n"
            "Exit status: 0 success; 1 a file is invalid, files differ, or the work failed;\n"
            "2 the command line is wrong; 3 `poppack recover` wrote a file, but lost something.");
    app_.require_subcommand(0, 1);
  }

  CLI::App& app() { return app_; }

  CLI::App& addVerb(const std::string& name, const std::string& about, const std::string& examples,
                    std::function<Exit()> action) {
    CLI::App* verb = app_.add_subcommand(name, about);
    footers_.emplace(verb, "Examples:\n" + examples);
    actions_.emplace(verb, std::move(action));
    return *verb;
  }

  Exit run(int argc, char** argv, const std::function<Exit()>& withoutVerb) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& helpOrVersion) {
      std::ostringstream text;
      app_.exit(helpOrVersion, text);
      if (helpOrVersion.get_name() == "CallForHelp") text << footers_.at(&chosen()) << '\n';
      printText(text.str());
      return Exit::Fine;
    } catch (const CLI::ParseError& error) {
      std::string message = error.what();
      // It may quote any argument.
      for (const std::string_view word : std::span(argv, argv + argc)) {
        const std::string value(word.substr(word.starts_with("--") ? word.find('=') + 1 : 0));
        if (const std::size_t at = message.find(value); at != std::string::npos) {
          message.replace(at, value.size(), shownName(value));
        }
      }
      throw UsageError(message);
    }
    return &chosen() == &app_ ? withoutVerb() : actions_.at(&chosen())();
  }

 private:
  const CLI::App& chosen() const {
    const std::vector<CLI::App*> verbs = app_.get_subcommands();
    return verbs.empty() ? app_ : *verbs.front();
  }

  CLI::App app_;
  std::map<const CLI::App*, std::function<Exit()>> actions_;
  // Printed here, since CLI11 from 2.5 on would reflow the examples.
  std::map<const CLI::App*, std::string> footers_;
};

/// An option that takes one value each time that it is given.
inline CLI::Option* addRepeated(CLI::App& verb, const std::string& name,
                                std::vector<std::string>& values, const std::string& about) {
  return verb.add_option(name, values, about)->allow_extra_args(false);
}

inline CLI::Option* addBases(CLI::App& verb, std::vector<std::string>& bases) {
  return addRepeated(verb, "--base", bases,
                     "The file that a delta was made against. For a chain of deltas, repeat\n"
                     "the flag for each earlier file, oldest first")
      ->type_name("OLD");
}

inline void addKeys(CLI::App& verb, std::vector<std::string>& keyFiles) {
  addRepeated(verb, "--key", keyFiles,
              "Require a signature that matches this public key file. If you repeat\n"
              "the flag, any one of the keys is enough (default: the files that\n"
              "POPPACK_TRUSTED_KEYS lists, if it is set)")
      ->type_name("PEM");
}

inline void addOutputFlags(CLI::App& verb, OutputArguments& output) {
  verb.add_flag_callback(
      "--no-atomic", [&output] { output.atomic = false; },
      "Write straight to the output path, for places where a file cannot be\n"
      "renamed, such as an S3 mount. A failure then loses the old file");
  CLI::Option* sync = verb.add_flag_callback(
      "--sync", [&output] { output.sync = true; },
      "Wait until the output is on the disk (default: if it replaces a file)");
  verb.add_flag_callback(
          "--no-sync", [&output] { output.sync = false; },
          "Do not wait for the disk. A power cut may then lose the old file too")
      ->excludes(sync);
}

/// `keyFlags` are the names of the flag for a private key file.
inline void addSigningFlags(CLI::App& verb, SigningArguments& signing,
                            const std::string& keyFlags = "--signing-key") {
  CLI::Option* key =
      verb.add_option(keyFlags, signing.keyFile, "Sign with the private key in this file")
          ->type_name("PEM");
  CLI::Option* command =
      verb.add_option("--signing-command", signing.command,
                      "Sign with this shell command, as for a KMS or an HSM. It reads the\n"
                      "message, and prints the signature as raw bytes (DER for ECDSA)")
          ->type_name("CMD")
          ->excludes(key);
  command->needs(verb.add_option("--public-key", signing.publicKeyFile,
                                 "The public key of --signing-command, to check its answer")
                     ->type_name("PEM")
                     ->needs(command));
}

inline void addOnConflict(CLI::App& verb, OnConflict& policy) {
  static const std::map<std::string, OnConflict> kPolicies{
      {"error", OnConflict::Error}, {"first", OnConflict::First}, {"last", OnConflict::Last}};
  verb.add_option_function<std::string>(
          "--on-conflict", [&policy](const std::string& name) { policy = kPolicies.at(name); },
          "Which section to use if different sections have the same kind,\n"
          "program, name and target (default: error)")
      ->check(CLI::IsMember(kPolicies));
}

}  // namespace poppack::tools

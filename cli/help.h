// The layout of --help. The manual page and bash's completion are made from that text, and CLI11's
// own layout changes from release to release.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>

namespace hsarr::cli {

inline std::string help_of(const CLI::App* app, const std::string& name, CLI::AppFormatMode) {
  const auto row = [](const std::string& term, const std::string& meaning) {
    constexpr size_t kWidth = 28;
    return term.size() < kWidth ? fmt::format("  {:{}}{}\n", term, kWidth, meaning)
                                : fmt::format("  {}\n  {:{}}{}\n", term, "", kWidth, meaning);
  };
  std::string usage = name + " [OPTIONS]";
  std::string positionals;
  std::string options;
  std::string commands;
  const CLI::Formatter parts;
  for (const CLI::Option* option : app->get_options()) {
    const bool is_positional = !option->nonpositional();
    if (is_positional) usage += " " + parts.make_option_usage(option);
    (is_positional ? positionals : options) +=
        row(option->get_name(is_positional, !is_positional) + parts.make_option_opts(option),
            option->get_description());
  }
  for (const CLI::App* command : app->get_subcommands({}))
    commands += row(command->get_name(), command->get_description());

  const auto section = [](const char* title, const std::string& rows) {
    return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
  };
  return fmt::format("{}\nUsage: {}{}\n{}{}{}\n{}\n", app->get_description(), usage,
                     commands.empty() ? "" : " SUBCOMMAND", section("Positionals", positionals),
                     section("Options", options), section("Subcommands", commands),
                     app->get_footer());
}

}  // namespace hsarr::cli

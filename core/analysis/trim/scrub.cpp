#include "core/analysis/trim/scrub.h"

#include <fmt/format.h>
#include <gelf.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/model/region.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kNowhere = std::string::npos;

// A path may hold spaces, so all goes from the first word with a slash to the end of the text. A
// URI keeps its scheme and its fragment.
void hide_paths(std::span<char> text) {
  const std::string_view view(text.data(), text.size());
  const size_t slash = view.find('/');
  if (slash == kNowhere) return;
  const bool is_uri = view.starts_with("file://") || view.starts_with("memory://");
  const size_t begin = is_uri ? slash : view.find_last_of(" =", slash) + 1;
  const size_t end = std::min(is_uri ? view.rfind("#offset=") : kNowhere, view.size());
  const char filler = view.starts_with("memory://") ? '0' : 'x';
  for (size_t i = begin; i < end; ++i) {
    if (text[i] != '/' && text[i] != '\0') text[i] = filler;
  }
}

// Binary data has slashes too, but not in long runs of text that end with a zero.
void hide_paths_in_strings(std::span<char> bytes) {
  constexpr ptrdiff_t kShortest = 8;
  const auto is_control = [](char byte) {
    return static_cast<unsigned char>(byte) < ' ' && byte != '\n' && byte != '\t';
  };
  for (auto begin = bytes.begin(); begin != bytes.end();) {
    const auto end = std::find_if(begin, bytes.end(), is_control);
    if (end == bytes.end()) return;
    const std::string_view rest(std::find(begin, end, '/'), end);
    const bool is_text =
        api::printable(rest.substr(0, rest.find_first_of("\n\t"))).find("\\x") == kNowhere;
    if (*end == '\0' && end - begin >= kShortest && is_text) hide_paths({begin, end});
    begin = end + 1;
  }
}

// Debug information goes whole, since it may be compressed. Instructions and metadata stay.
void scrub_sections(std::string& code) {
  std::string unchanged = code;
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(unchanged.data(), unchanged.size()),
                                                elf_end);
  size_t names = 0;
  elf_getshdrstrndx(elf.get(), &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_offset > code.size() ||
        header.sh_size > code.size() - header.sh_offset ||
        (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_STRTAB)) {
      continue;
    }
    const std::span bytes(code.data() + header.sh_offset, header.sh_size);
    const char* name = elf_strptr(elf.get(), names, header.sh_name);
    if (name && std::strstr(name, "debug_")) {
      std::ranges::fill(bytes, 0);
    } else if ((header.sh_flags & SHF_EXECINSTR) == 0) {
      hide_paths_in_strings(bytes);
    }
  }
}

bool may_name_a_path(const log::Record& record, const api::Param& param) {
  if (param.extent != api::Extent::attribute) return param.type == api::Type::character;
  const api::AttributeInfo* attribute =
      api::find_attribute(record.info().domain, record.args[param.related]);
  return attribute && attribute->name.ends_with("_URI");
}

}  // namespace

// ROCr's UUIDs are `GPU-` and 16 hexadecimal digits, and ROCR_VISIBLE_DEVICES may shorten them.
std::string Scrubber::without_uuids(std::string text) {
  const std::string lower = lower_case(text);
  for (size_t at = lower.find("gpu-"); at != kNowhere; at = lower.find("gpu-", at)) {
    at += std::strlen("gpu-");
    const size_t size =
        std::min(lower.find_first_not_of("0123456789abcdef", at), lower.size()) - at;
    const std::string digits = lower.substr(at, size);
    auto known = pseudonyms_.lower_bound(digits);
    if (known == pseudonyms_.end() || !known->first.starts_with(digits)) {
      known = pseudonyms_.emplace(digits, fmt::format("{:02x}", pseudonyms_.size() + 1)).first;
    }
    text.replace(at, size, fmt::format("{:0<{}}", known->second, size).substr(0, size));
  }
  return text;
}

void Scrubber::scrub(log::Header& header) {
  if (header.machine) {
    const auto machine = std::make_shared<machine::Machine>(*header.machine);
    for (machine::Agent& agent : machine->agents) {
      const auto uuid = agent.attributes.answers.find(HSA_AMD_AGENT_INFO_UUID);
      if (uuid == agent.attributes.answers.end()) continue;
      uuid->second.value = without_uuids(uuid->second.value);
    }
    header.machine = machine;
  }
  for (std::string& variable : header.environment) {
    variable = without_uuids(variable);
    hide_paths(variable);
  }
  // These are hashes of the log's path and of the program's arguments, and the machine's uptime.
  header.recording = header.command_hash = header.start_time = 0;
}

void Scrubber::scrub(const log::Record& record, std::span<api::Word> args,
                     std::vector<log::ChangedPiece>& changes) {
  if (const auto object = record.as<log::event::ObjectName>()) {
    agent_tags_.insert(log::hash_of(object->name).low);
  } else if (const auto region = record.as<log::event::RegionStart>();
             region && region->kind == model::RegionKind::code) {
    // Such a region's tag combines its agent's with the code's hash.
    for (const uint64_t agent : agent_tags_) {
      const auto changed = new_code_hashes_.find(region->tag ^ agent);
      if (changed == new_code_hashes_.end()) continue;
      args[api::position_of(record.info(), "tag")] = changed->second ^ agent;
      break;
    }
  }
  const std::span<const api::Param> params = record.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    const log::Piece piece = params[i].is_input() ? log::input_of(i) : log::output_of(i);
    if (params[i].extent == api::Extent::attribute && record.info().domain == api::Domain::agent &&
        static_cast<uint32_t>(args[params[i].related]) == HSA_AMD_AGENT_INFO_UUID) {
      changes.push_back({piece, without_uuids(std::string(record.bytes(piece)))});
    } else if (params[i].extent != api::Extent::text_pointer &&
               may_name_a_path(record, params[i])) {
      changes.push_back({piece, std::string(record.bytes(piece))});
      hide_paths(changes.back().bytes);
    }
  }
}

bool Scrubber::scrub_code(std::string& code) {
  const uint64_t old_hash = log::hash_of(code).low;
  bool is_hips_own = false;
  try {
    const code::CodeObject object = code::read(code);
    is_hips_own = !object.kernels.empty() && code::is_hip_builtin(object.kernels[0].name());
    scrub_sections(code);
  } catch (const code::Malformed&) {
    hide_paths_in_strings(code);
  }
  const uint64_t new_hash = log::hash_of(code).low;
  if (new_hash != old_hash) new_code_hashes_[old_hash] = new_hash;
  return new_hash != old_hash && !is_hips_own;
}

}  // namespace hsarr::analysis
